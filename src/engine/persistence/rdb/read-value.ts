/** Turns a stored value of any type and encoding into one of the engine's, checking all of it on the way. */
import { parseDouble } from '../../../bytes/double.ts';
import { parseInt64 } from '../../../bytes/integer.ts';
import type { Slice } from '../../../bytes/slice.ts';
import type { Entry } from '../../keyspace/entry.ts';
import type { Value } from '../../keyspace/value.ts';
import { StreamValue } from '../../types/stream.ts';
import { StringValue } from '../../types/string.ts';
import { Backlog, type Detail } from './backlog.ts';
import { createValue, HashBuilder, ListBuilder, SetBuilder, SortedSetBuilder } from './builders.ts';
import { damaged, unsupported } from './errors.ts';
import { ListNode, Type } from './format.ts';
import { OUT_OF_BYTES, type RdbInput, type Reading } from './input.ts';
import { IntsetReader } from './intset.ts';
import { ListpackReader, type Pack } from './listpack.ts';
import { ZiplistReader, ZipmapReader } from './old-packs.ts';
import { readStream } from './read-stream.ts';
import { sliceOf, type Span } from './span.ts';
import { STREAM_LAYOUTS } from './stream-format.ts';

type MemberBuilder = SetBuilder | HashBuilder | SortedSetBuilder;
type Builder = ListBuilder | MemberBuilder;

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
  switch (type) {
    case Type.string:
      return StringValue.store(entry, input.string(), undefined);
    case Type.hashListpack:
      return hashOf(new ListpackReader(input.packed()), entry);
    case Type.hashZiplist:
      return hashOf(new ZiplistReader(input.packed()), entry);
    case Type.hashZipmap:
      return hashOf(new ZipmapReader(input.packed()), entry);
    case Type.hashListpackWithDeadlines:
      input.raw(8);
      return hashOf(new ListpackReader(input.packed()), entry, true);
    case Type.setListpack:
      return setOf(new ListpackReader(input.packed()), entry);
    case Type.setIntset:
      return integerSetOf(new IntsetReader(input.packed()), entry);
    case Type.sortedSetListpack:
      return sortedSetOf(new ListpackReader(input.packed()), entry);
    case Type.sortedSetZiplist:
      return sortedSetOf(new ZiplistReader(input.packed()), entry);
    case Type.listZiplist:
      return new ListBuilder(entry).addAll(new ZiplistReader(input.packed())).value();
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
      const builder = builderFor(type, entry, count);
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
  const builder = builderFor(type, entry, count);
  if (builder instanceof ListBuilder) yield* input.items(count, () => readListNode(input, type, builder));
  else {
    const backlog = new Backlog(entry, (name, detail) => addMember(builder, name, detail));
    yield* input.items(count, () => backlog.push(input.string(), readDetail(input, type)));
    backlog.flush();
  }
  return builder.value();
}

function builderFor(type: number, entry: Entry, count: number): Builder {
  switch (type) {
    case Type.set:
      return new SetBuilder(entry, count);
    case Type.hash:
      return new HashBuilder(entry, count);
    case Type.sortedSet:
    case Type.sortedSetWithTextScores:
      return new SortedSetBuilder(entry, count);
    default:
      return new ListBuilder(entry);
  }
}

function readItem(input: RdbInput, type: number, builder: Builder): void {
  if (builder instanceof ListBuilder) readListNode(input, type, builder);
  else addMember(builder, input.string(), readDetail(input, type));
}

function readDetail(input: RdbInput, type: number): Detail {
  if (type === Type.set) return undefined;
  if (type === Type.hash) return input.string();
  return type === Type.sortedSet ? input.double() : readTextScore(input);
}

function addMember(builder: MemberBuilder, name: Slice, detail: Detail): void {
  if (builder instanceof SetBuilder) builder.add(name);
  else if (builder instanceof HashBuilder) builder.add(name, detail as Slice);
  else builder.add(name, detail as number);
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

function partner(pack: Pack): Span {
  const string = pack.next();
  if (!string) throw halfPair();
  return string;
}

function hashOf(pack: Pack, entry: Entry, hasDeadlines = false): Value {
  const hash = new HashBuilder(entry);
  if (!hasDeadlines) hash.takeRun(pack);
  for (let field = pack.next(); field; field = pack.next()) {
    hash.add(field, partner(pack));
    if (hasDeadlines && parseInt64(sliceOf(partner(pack))) !== 0) throw unsupported(FIELD_DEADLINES);
  }
  return hash.value();
}

function setOf(pack: Pack, entry: Entry): Value {
  // A listpack stays one, and so keeps its order, even if it holds only integers.
  const set = new SetBuilder(entry, 0, false);
  for (let member = pack.next(); member; member = pack.next()) set.add(member);
  return set.value();
}

function integerSetOf(intset: IntsetReader, entry: Entry): Value {
  const set = new SetBuilder(entry, 0, true);
  set.addIntset(intset);
  return set.value();
}

function sortedSetOf(pack: Pack, entry: Entry): Value {
  const sortedSet = new SortedSetBuilder(entry);
  for (let member = pack.next(); member; member = pack.next()) {
    const score = pack instanceof ListpackReader ? pack.element() : pack.next();
    if (score === undefined) throw halfPair();
    sortedSet.add(
      member,
      typeof score === 'object' ? (parseDouble(sliceOf(score), true) ?? NaN) : Number(score),
    );
  }
  return sortedSet.value();
}

function readTextScore(input: RdbInput): number {
  const length = input.byte();
  return SPECIAL_SCORES[length] ?? parseDouble(input.raw(length), true) ?? NaN;
}

function readListNode(input: RdbInput, type: number, list: ListBuilder): void {
  const kind = type === Type.listOfListpacks ? input.count() : ListNode.item;
  const node = type === Type.list ? input.string() : input.packed();
  if (type === Type.listOfZiplists) list.addAll(new ZiplistReader(node));
  else if (kind === ListNode.listpack) list.addAll(new ListpackReader(node));
  else if (kind === ListNode.item) list.add(node);
  else throw damaged('a list has a node of an unknown kind');
}
