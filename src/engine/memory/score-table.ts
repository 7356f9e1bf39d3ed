import type { Slice } from '../../bytes/slice.ts';
import type { Ref } from './arena.ts';
import { elementEnd, elementSize, writeElement, writePrefix } from './element.ts';
import type { HashTable } from './hash-table.ts';
import { lightestFirst, roomForItems, roomForWeights } from './ordering.ts';

/*
 * The records of a table of scores, which are those of a `PairTable` whose values are all doubles.
 *
 *   | member element | 8 | score: 8 |
 */
const SCORE_BYTES = 8;

export function scoreIn({ arena }: HashTable, ref: Ref): number {
  const page = arena.pageOf(ref);
  return page.view.getFloat64(elementEnd(page.bytes, page.offsetOf(ref)) + 1, true);
}

export function setScoreIn({ arena }: HashTable, ref: Ref, score: number): void {
  const page = arena.pageOf(ref);
  page.view.setFloat64(elementEnd(page.bytes, page.offsetOf(ref)) + 1, score, true);
}

/** For a member that is known to be new. */
export function addScore(table: HashTable, member: Slice, score: number): Ref {
  const ref = table.add(table.hash(member), elementSize(member.length) + elementSize(SCORE_BYTES));
  const page = table.arena.pageOf(ref);
  const at = writePrefix(SCORE_BYTES, page.bytes, writeElement(member, page.bytes, page.offsetOf(ref)));
  page.view.setFloat64(at, score, true);
  return ref;
}

/** Visits every record, by score and then by member. */
export function forEachInOrder(table: HashTable, visit: (ref: Ref, score: number) => void): void {
  const refs = roomForItems(table.size);
  const scores = roomForWeights(table.size);
  let count = 0;
  table.forEach((ref) => (refs[count++] = ref));
  for (let index = 0; index < refs.length; index++) scores[index] = scoreIn(table, refs[index]);
  const order = lightestFirst(scores, Infinity, (left, right) =>
    table.nameOf(refs[left]).compare(table.nameOf(refs[right])),
  );
  for (let rank = 0; rank < order.length; rank++) visit(refs[order[rank]], scores[order[rank]]);
}
