/** Turns a stored value of any type and encoding into one of the engine's, checking all of it on the way. */
import { parseDouble } from '../../../bytes/double.ts';
import { parseInt64 } from '../../../bytes/integer.ts';
import type { Slice } from '../../../bytes/slice.ts';
import type { Entry } from '../../keyspace/entry.ts';
import type { Value } from '../../keyspace/value.ts';
import { StreamValue } from '../../types/stream.ts';
import { StringValue } from '../../types/string.ts';
import { createValue, HashBuilder, ListBuilder, SetBuilder, SortedSetBuilder } from './builders.ts';
import { damaged, unsupported } from './errors.ts';
import { ListNode, Type } from './format.ts';
import { OUT_OF_BYTES, type RdbInput, type Reading } from './input.ts';
import { IntsetReader } from './intset.ts';
import { ListpackReader, type Pack } from './listpack.ts';
import { ZiplistReader, ZipmapReader } from './old-packs.ts';
import type { PackingArea } from './packing-area.ts';
import { readStream } from './read-stream.ts';
import { STREAM_LAYOUTS } from './stream-format.ts';

type Builder = ListBuilder | SetBuilder | HashBuilder | SortedSetBuilder;

/** A count, and that many items. */
const ITEMISED_TYPES: number[] = [
  Type.listOfListpacks,
  Type.set,
  Type.hash,
  Type.sortedSet,
  Type.list,
  Type.listOfZiplists,
  Type.sortedSetWithTextScores,
];
const FEW_ITEMS = 128;
const FIELD_DEADLINES = 'hash fields with a TTL';
const MODULE_NAME_LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_';
/** What the length byte of a score in text stands for, when no text follows it. */
const SPECIAL_SCORES: Partial<Record<number, number>> = { 253: NaN, 254: Infinity, 255: -Infinity };

/**
 * For a value that is stored as one string, or as a few: reads it all in the current item. For any other it reads
 * nothing, and returns undefined. The value may be an empty collection. If it is damaged, part may be in the entry.
 */
export function readWholeValue(input: RdbInput, type: number, entry: Entry): Value | undefined {
  const { area } = input;
  switch (type) {
    case Type.string:
      return StringValue.store(entry, input.string(), undefined);
    case Type.hashListpack:
      return hashOf(new ListpackReader(input.packed()), entry, area);
    case Type.hashZiplist:
      return hashOf(new ZiplistReader(input.packed()), entry, area);
    case Type.hashZipmap:
      return hashOf(new ZipmapReader(input.packed()), entry, area);
    case Type.hashListpackWithDeadlines:
      input.raw(8);
      return hashOf(new ListpackReader(input.packed()), entry, area, true);
    case Type.setListpack:
      return setOf(new ListpackReader(input.packed()), entry, area);
    case Type.setIntset:
      return integerSetOf(new IntsetReader(input.packed()), entry, area);
    case Type.sortedSetListpack:
      return sortedSetOf(new ListpackReader(input.packed()), entry, area);
    case Type.sortedSetZiplist:
      return sortedSetOf(new ZiplistReader(input.packed()), entry, area);
    case Type.listZiplist:
      return pushAll(new ZiplistReader(input.packed()), new ListBuilder(entry, area)).value();
    case Type.earlyHashWithDeadlines:
    case Type.earlyHashListpackWithDeadlines:
    case Type.hashWithDeadlines:
      throw unsupported(FIELD_DEADLINES);
    case Type.earlyModule:
    case Type.module:
      throw moduleData(input);
    case Type.array:
      throw unsupported("a value of Redis 8's array type");
    default:
      return STREAM_LAYOUTS[type] === undefined ? readFewItems(input, type, entry) : undefined;
  }
}

/** Most collections are small, and all their bytes have arrived. They are spared the cost of being able to pause. */
function readFewItems(input: RdbInput, type: number, entry: Entry): Value | undefined {
  if (!ITEMISED_TYPES.includes(type)) throw damaged(`there is no type ${type}`);
  const start = input.at;
  const count = input.count();
  try {
    if (count <= (type === Type.listOfListpacks || type === Type.listOfZiplists ? 1 : FEW_ITEMS)) {
      const builder = builderFor(type, entry, input.area, count);
      for (let left = count; left > 0; left--) readItem(input, type, builder);
      return builder.value();
    }
  } catch (error) {
    if (error !== OUT_OF_BYTES) throw error;
    if (entry.exists) entry.remove();
  }
  input.backTo(start);
  return undefined;
}

/** Reads, item by item, a value that `readWholeValue` left. The entry must be one that nothing else moves. */
export function* readValueInItems(input: RdbInput, type: number, entry: Entry): Reading<Value> {
  const layout = STREAM_LAYOUTS[type];
  if (layout !== undefined) {
    const stream = createValue(entry, StreamValue);
    yield* readStream(input, layout, stream);
    return stream;
  }
  const count = yield* input.countItem();
  const builder = builderFor(type, entry, input.area, count);
  yield* input.items(count, () => readItem(input, type, builder));
  return builder.value();
}

function builderFor(type: number, entry: Entry, area: PackingArea, count: number): Builder {
  switch (type) {
    case Type.set:
      return new SetBuilder(entry, area, count);
    case Type.hash:
      return new HashBuilder(entry, area, count);
    case Type.sortedSet:
    case Type.sortedSetWithTextScores:
      return new SortedSetBuilder(entry, area, count);
    default:
      return new ListBuilder(entry, area);
  }
}

function readItem(input: RdbInput, type: number, builder: Builder): void {
  if (builder instanceof ListBuilder) readListNode(input, type, builder);
  else if (builder instanceof SetBuilder) builder.add(input.string());
  else if (builder instanceof HashBuilder) builder.add(input.string(), input.string());
  else builder.add(input.string(), type === Type.sortedSet ? input.double() : readTextScore(input));
}

/** The error for what a module stored. Its id is nine letters of six bits each, and a version of ten. */
export function moduleData(input: RdbInput): Error {
  const id = BigInt(input.exactCount());
  const letter = (index: number): string => MODULE_NAME_LETTERS[Number((id >> BigInt(58 - index * 6)) & 63n)];
  return unsupported(
    `data of the module type ${Array.from({ length: 9 }, (_, index) => letter(index)).join('')}`,
  );
}

function halfPair(): Error {
  return damaged('a packed collection ends in the middle of a pair');
}

function partner(pack: Pack): Slice {
  const string = pack.next();
  if (!string) throw halfPair();
  return string;
}

function hashOf(pack: Pack, entry: Entry, area: PackingArea, hasDeadlines = false): Value {
  const hash = new HashBuilder(entry, area);
  for (let field = pack.next(); field; field = pack.next()) {
    hash.add(field, partner(pack));
    if (hasDeadlines && parseInt64(partner(pack)) !== 0) throw unsupported(FIELD_DEADLINES);
  }
  return hash.value();
}

function setOf(pack: Pack, entry: Entry, area: PackingArea): Value {
  // A listpack stays one, and so keeps its order, even if it holds only integers.
  const set = new SetBuilder(entry, area, 0, false);
  for (let member = pack.next(); member; member = pack.next()) set.add(member);
  return set.value();
}

function integerSetOf(intset: IntsetReader, entry: Entry, area: PackingArea): Value {
  const set = new SetBuilder(entry, area, 0, true);
  set.addIntset(intset);
  return set.value();
}

function sortedSetOf(pack: Pack, entry: Entry, area: PackingArea): Value {
  const sortedSet = new SortedSetBuilder(entry, area);
  for (let member = pack.next(); member; member = pack.next()) {
    const score = pack instanceof ListpackReader ? pack.element() : pack.next();
    if (score === undefined) throw halfPair();
    sortedSet.add(member, typeof score === 'object' ? (parseDouble(score, true) ?? NaN) : Number(score));
  }
  return sortedSet.value();
}

function readTextScore(input: RdbInput): number {
  const length = input.byte();
  return SPECIAL_SCORES[length] ?? parseDouble(input.raw(length), true) ?? NaN;
}

function pushAll(pack: Pack, list: ListBuilder): ListBuilder {
  for (let item = pack.next(); item; item = pack.next()) list.add(item);
  return list;
}

function readListNode(input: RdbInput, type: number, list: ListBuilder): void {
  const kind = type === Type.listOfListpacks ? input.count() : ListNode.item;
  const node = type === Type.list ? input.string() : input.packed();
  if (type === Type.listOfZiplists) pushAll(new ZiplistReader(node), list);
  else if (kind === ListNode.listpack) pushAll(new ListpackReader(node), list);
  else if (kind === ListNode.item) list.add(node);
  else throw damaged('a list has a node of an unknown kind');
}
