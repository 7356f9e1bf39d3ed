import type { Int64 } from '../../../bytes/integer.ts';
import { Slice } from '../../../bytes/slice.ts';
import type { StreamCursor } from '../../memory/stream-entries.ts';
import type { GroupView } from '../../memory/stream-group.ts';
import { StreamId, UINT64_MAX, type Uint64 } from '../../memory/stream-id.ts';
import type { Stream } from '../../memory/stream.ts';
import { ListpackWriter } from './listpack-writer.ts';
import type { RdbOutput } from './output.ts';
import { ENTRY_HEAD_ELEMENTS, EntryFlag, RAW_ID_SIZE } from './stream-format.ts';

const listpack = new ListpackWriter();

/** Writes the second layout, which is version 10's. It has no place for the time a consumer was last active. */
export function writeStream(out: RdbOutput, stream: Stream): void {
  out.count(nodeCountOf(stream));
  const cursor = stream.entries.from(StreamId.MIN);
  for (let hasMore = cursor !== undefined; hasMore;)
    hasMore = writeNode(out, cursor!, cursor!.node.liveCount);
  for (const tail = tailWriter(out, stream, false); !tail.next().done;);
}

export function nodeCountOf({ entries }: Stream): number {
  let count = 0;
  for (let node = entries.nodes.first; node; node = node.next) if (node.liveCount > 0) count++;
  return count;
}

/** Writes `count` entries from the cursor on as one node. Returns whether the cursor stands on another. */
export function writeNode(out: RdbOutput, cursor: StreamCursor, count: number): boolean {
  const base = cursor.id;
  const names = wordsAt(cursor).filter((_, index) => index % 2 === 0);
  listpack.begin(out.framesTightly);
  listpack.integer(count);
  listpack.integer(0);
  listpack.integer(names.length);
  for (const name of names) listpack.string(name);
  listpack.integer(0);
  let hasMore = true;
  for (let left = count; left > 0; left--, hasMore = cursor.next()) writeEntry(cursor, base, names);
  out.count(RAW_ID_SIZE);
  writeRawId(out, base);
  out.string(listpack.end());
  return hasMore;
}

/**
 * Writes all that follows the nodes as it is now, a little at each step. If it `isLasting`, the stream may change
 * before and between those.
 */
export function tailWriter(out: RdbOutput, stream: Stream, isLasting: boolean): Generator<void> {
  const { lastId, firstId, maxDeletedId, entriesAdded } = stream;
  const { length } = stream.entries;
  const groups = stream.groups().map((group) => group.view(isLasting));
  function* write(): Generator<void> {
    out.count(length);
    for (const id of [lastId, firstId, maxDeletedId]) writeId(out, id);
    out.count(entriesAdded);
    out.count(groups.length);
    for (const group of groups) yield* writeGroup(out, group);
  }
  return write();
}

function wordsAt(cursor: StreamCursor): Slice[] {
  const words: Slice[] = [];
  cursor.writeFields({ array() {}, bulk: (word) => words.push(word) });
  return words;
}

function writeEntry(cursor: StreamCursor, base: StreamId, names: readonly Slice[]): void {
  const { id } = cursor;
  const words = wordsAt(cursor);
  const sharesNames =
    words.length === names.length * 2 && names.every((name, index) => name.equals(words[index * 2]));
  listpack.integer(sharesNames ? EntryFlag.sharesNames : 0);
  listpack.integer(difference(id.ms, base.ms));
  listpack.integer(difference(id.sequence, base.sequence));
  if (sharesNames) for (let index = 1; index < words.length; index += 2) listpack.string(words[index]);
  else {
    listpack.integer(words.length / 2);
    for (const word of words) listpack.string(word);
  }
  listpack.integer(ENTRY_HEAD_ELEMENTS + (sharesNames ? names.length : 1 + words.length));
}

/** It wraps around at 64 bits. */
function difference(value: Uint64, base: Uint64): Int64 {
  if (typeof value === 'number' && typeof base === 'number') return value - base;
  return BigInt.asIntN(64, BigInt(value) - BigInt(base));
}

function* writeGroup(out: RdbOutput, group: GroupView): Generator<void> {
  out.string(Slice.fromText(group.name));
  writeId(out, group.lastDeliveredId);
  out.count(group.entriesRead ?? UINT64_MAX);
  out.count(group.pendingCount);
  for (const run of group.pending) {
    for (const { id, deliveredAtMs, deliveryCount } of run) {
      writeRawId(out, id);
      out.timeMs(deliveredAtMs);
      out.count(deliveryCount);
    }
    yield;
  }
  out.count(group.consumers.length);
  for (const { name, seenAtMs, pendingCount, ids } of group.consumers) {
    out.string(Slice.fromText(name));
    out.timeMs(seenAtMs);
    out.count(pendingCount);
    for (const run of ids) {
      for (const id of run) writeRawId(out, id);
      yield;
    }
  }
}

function writeId(out: RdbOutput, id: StreamId): void {
  out.count(id.ms);
  out.count(id.sequence);
}

function writeRawId(out: RdbOutput, { ms, sequence }: StreamId): void {
  const bytes = out.reserve(RAW_ID_SIZE);
  out.length = bytes.writeBigUInt64BE(BigInt(sequence), bytes.writeBigUInt64BE(BigInt(ms), out.length));
}
