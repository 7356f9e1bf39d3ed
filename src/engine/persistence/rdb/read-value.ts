/** Turns a stored value of any type and encoding into one of the engine's, checking all of it on the way. */
import { parseDouble } from '../../../bytes/double.ts';
import { parseInt64 } from '../../../bytes/integer.ts';
import { EMPTY_SLICE, type Slice } from '../../../bytes/slice.ts';
import type { Entry } from '../../keyspace/entry.ts';
import type { Value, ValueType } from '../../keyspace/value.ts';
import { HashValue } from '../../types/hash.ts';
import { ListValue } from '../../types/list.ts';
import { SetValue } from '../../types/set.ts';
import { SortedSetValue } from '../../types/sorted-set.ts';
import { StreamValue } from '../../types/stream.ts';
import { StringValue } from '../../types/string.ts';
import { damaged, unsupported } from './errors.ts';
import { ListNode, Type } from './format.ts';
import type { RdbInput, Reading } from './input.ts';
import { IntsetReader } from './intset.ts';
import { ListpackReader, type Pack } from './listpack.ts';
import { ZiplistReader, ZipmapReader } from './old-packs.ts';
import { readStream } from './read-stream.ts';
import { STREAM_LAYOUTS } from './stream-format.ts';

const FIELD_DEADLINES = 'hash fields with a TTL';
const MODULE_NAME_LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_';
/** What the length byte of a score in text stands for, when no text follows it. */
const SPECIAL_SCORES: Partial<Record<number, number>> = { 253: NaN, 254: Infinity, 255: -Infinity };

/**
 * For a value that is stored as one string: reads it, all in the current item, and only then creates the key.
 * For any other it reads nothing, and returns undefined. The value may be an empty collection.
 */
export function readWholeValue(input: RdbInput, type: number, entry: Entry): Value | undefined {
  switch (type) {
    case Type.string:
      return StringValue.store(entry, input.string(), undefined);
    case Type.hashListpack:
      return hashOf(new ListpackReader(input.string()), entry);
    case Type.hashZiplist:
      return hashOf(new ZiplistReader(input.string()), entry);
    case Type.hashZipmap:
      return hashOf(new ZipmapReader(input.string()), entry);
    case Type.hashListpackWithDeadlines:
      input.raw(8);
      return hashOf(new ListpackReader(input.string()), entry, true);
    case Type.setListpack:
      return setOf(new ListpackReader(input.string()), entry, true);
    case Type.setIntset:
      return setOf(new IntsetReader(input.string()), entry, false);
    case Type.sortedSetListpack:
      return sortedSetOf(new ListpackReader(input.string()), entry);
    case Type.sortedSetZiplist:
      return sortedSetOf(new ZiplistReader(input.string()), entry);
    case Type.listZiplist:
      return pushAll(new ZiplistReader(input.string()), create(entry, ListValue));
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
      return undefined;
  }
}

/** Reads, item by item, a value that `readWholeValue` left. The entry must be one that nothing else moves. */
export function* readValueInItems(input: RdbInput, type: number, entry: Entry): Reading<Value> {
  switch (type) {
    case Type.list:
    case Type.listOfZiplists:
    case Type.listOfListpacks: {
      const count = yield* input.countItem();
      const list = create(entry, ListValue);
      yield* input.items(count, () => readListNode(input, type, list));
      return list;
    }
    case Type.set: {
      const count = yield* input.countItem();
      const set = create(entry, SetValue);
      yield* input.items(count, () => {
        const member = input.string();
        if (set.size === 0) set.expect(member, count);
        addMember(set, member);
      });
      return set;
    }
    case Type.hash: {
      const count = yield* input.countItem();
      const hash = create(entry, HashValue);
      hash.expect(count);
      yield* input.items(count, () => addField(hash, input.string(), input.string()));
      return hash;
    }
    case Type.sortedSet:
    case Type.sortedSetWithTextScores: {
      const count = yield* input.countItem();
      const sortedSet = create(entry, SortedSetValue);
      sortedSet.expect(count);
      yield* input.items(count, () => {
        addScored(sortedSet, input.string(), type === Type.sortedSet ? input.double() : readTextScore(input));
      });
      return sortedSet;
    }
    default: {
      const layout = STREAM_LAYOUTS[type];
      if (layout === undefined) throw damaged(`there is no type ${type}`);
      const stream = create(entry, StreamValue);
      yield* readStream(input, layout, stream);
      return stream;
    }
  }
}

/** The error for what a module stored. Its id is nine letters of six bits each, and a version of ten. */
export function moduleData(input: RdbInput): Error {
  const id = BigInt(input.exactCount());
  const letter = (index: number): string => MODULE_NAME_LETTERS[Number((id >> BigInt(58 - index * 6)) & 63n)];
  return unsupported(
    `data of the module type ${Array.from({ length: 9 }, (_, index) => letter(index)).join('')}`,
  );
}

function create<Handle extends Value>(entry: Entry, type: ValueType<Handle>): Handle {
  const value = entry.db.create(entry, type, false);
  // Whoever reads a value removes it on failure, and no command that runs meanwhile may.
  entry.db.keyspace.newborn = undefined;
  return value;
}

function partner(pack: Pack): Slice {
  const string = pack.next();
  if (!string) throw damaged('a packed collection ends in the middle of a pair');
  return string;
}

function hashOf(pack: Pack, entry: Entry, hasDeadlines = false): HashValue {
  const hash = create(entry, HashValue);
  for (let field = pack.next(); field; field = pack.next()) {
    addField(hash, field, partner(pack));
    if (hasDeadlines && parseInt64(partner(pack)) !== 0) throw unsupported(FIELD_DEADLINES);
  }
  return hash;
}

function addField(hash: HashValue, field: Slice, value: Slice): void {
  if (!hash.set(field, value)) throw damaged('a hash has the same field twice');
}

function setOf(pack: Pack, entry: Entry, isListpack: boolean): SetValue {
  const set = create(entry, SetValue);
  // A listpack stays one, and so keeps its order, even if it holds only integers.
  if (isListpack) set.expect(EMPTY_SLICE, 1);
  for (let member = pack.next(); member; member = pack.next()) addMember(set, member);
  return set;
}

function addMember(set: SetValue, member: Slice): void {
  if (!set.add(member)) throw damaged('a set has the same member twice');
}

function sortedSetOf(pack: Pack, entry: Entry): SortedSetValue {
  const sortedSet = create(entry, SortedSetValue);
  for (let member = pack.next(); member; member = pack.next()) {
    addScored(sortedSet, member, parseDouble(partner(pack), true) ?? NaN);
  }
  return sortedSet;
}

function readTextScore(input: RdbInput): number {
  const length = input.byte();
  return SPECIAL_SCORES[length] ?? parseDouble(input.raw(length), true) ?? NaN;
}

function addScored(sortedSet: SortedSetValue, member: Slice, score: number): void {
  if (Number.isNaN(score)) throw damaged('a sorted set has a score that is not a number');
  const { size } = sortedSet;
  sortedSet.set(member, score);
  if (sortedSet.size === size) throw damaged('a sorted set has the same member twice');
}

function pushAll(pack: Pack, list: ListValue): ListValue {
  for (let item = pack.next(); item; item = pack.next()) list.insert(list.size, item);
  return list;
}

function readListNode(input: RdbInput, type: number, list: ListValue): void {
  const kind = type === Type.listOfListpacks ? input.count() : ListNode.item;
  const node = input.string();
  if (type === Type.listOfZiplists) pushAll(new ZiplistReader(node), list);
  else if (kind === ListNode.listpack) pushAll(new ListpackReader(node), list);
  else if (kind === ListNode.item) list.insert(list.size, node);
  else throw damaged('a list has a node of an unknown kind');
}
