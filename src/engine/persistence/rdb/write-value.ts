/** Writes a whole value in version 10: packed if Redis would keep it packed, and otherwise item by item. */
import { parseInt64, type Int64 } from '../../../bytes/integer.ts';
import { Slice } from '../../../bytes/slice.ts';
import type { Entry } from '../../keyspace/entry.ts';
import type { Value } from '../../keyspace/value.ts';
import { elementEnd, elementStart, prefixSize } from '../../memory/element.ts';
import { COUNT_SIZE } from '../../memory/region.ts';
import { HashValue } from '../../types/hash.ts';
import { ListValue } from '../../types/list.ts';
import { SetValue } from '../../types/set.ts';
import { SortedSetValue } from '../../types/sorted-set.ts';
import { StreamValue } from '../../types/stream.ts';
import { ListNode, Type } from './format.ts';
import { packIntset } from './intset.ts';
import { ListpackWriter } from './listpack-writer.ts';
import { SHORTEST_DISPUTED_STRING } from './listpack.ts';
import type { RdbOutput } from './output.ts';
import { staging } from './staging.ts';
import { writeStream } from './write-stream.ts';

const listpack = new ListpackWriter();

/** Writes a value's type, then its key if one is given, as in a file, and then the value. */
export function writeValue(out: RdbOutput, entry: Entry, key?: Slice): void {
  const typeAt = out.length;
  out.byte(0);
  if (key) out.string(key);
  const type = writeContent(out, entry);
  out.bytes[typeAt] = type;
}

/** Returns the type that it wrote. */
function writeContent(out: RdbOutput, entry: Entry): number {
  switch (entry.typeName) {
    case 'string':
      out.string(entry.value());
      return Type.string;
    case 'list':
      return writeList(out, new ListValue(entry));
    case 'set':
      return writeSet(out, new SetValue(entry));
    case 'zset':
      return writeSortedSet(out, new SortedSetValue(entry));
    case 'hash':
      return writeHash(out, new HashValue(entry));
    case 'stream':
      writeStream(out, new StreamValue(entry).data);
      return Type.stream2;
  }
}

function isPackedAs(value: Value, encodingName: string): boolean {
  const { box, start, end } = value.entry;
  return value.encodingName() === encodingName && !box && end - start < SHORTEST_DISPUTED_STRING;
}

/** The elements of a packed hash or list, which in a list are each followed by their length again. */
function listpackOf(entry: Entry, isList: boolean): Slice {
  const last = entry.value().copyTo(staging, 0);
  listpack.begin();
  for (let at = COUNT_SIZE; at < last;) {
    const start = elementStart(staging, at);
    const end = elementEnd(staging, at);
    listpack.range(staging, start, end);
    at = isList ? end + prefixSize(end - start) : end;
  }
  return listpack.end();
}

function writeList(out: RdbOutput, list: ListValue): number {
  const { items, size } = list;
  if (!isPackedAs(list, 'listpack')) {
    out.count(size);
    items.walk(0, size, false, (item) => out.string(item));
    return Type.list;
  }
  out.count(1);
  out.count(ListNode.listpack);
  out.string(listpackOf(list.entry, true));
  return Type.listOfListpacks;
}

/** Version 10 has no listpack for sets. */
function writeSet(out: RdbOutput, set: SetValue): number {
  if (!isPackedAs(set, 'intset')) {
    out.count(set.size);
    set.members.forEach((member) => out.string(member));
    return Type.set;
  }
  const values: Int64[] = [];
  set.members.forEach((member) => values.push(parseInt64(member)!));
  out.string(packIntset(values));
  return Type.setIntset;
}

function writeSortedSet(out: RdbOutput, sortedSet: SortedSetValue): number {
  const { members, size } = sortedSet;
  if (!isPackedAs(sortedSet, 'listpack')) {
    out.count(size);
    members.forRange(0, size, false, (member, score) => {
      out.string(member);
      out.double(score);
    });
    return Type.sortedSet;
  }
  listpack.begin();
  members.forRange(0, size, false, (member, score) => {
    listpack.string(member);
    if (Number.isSafeInteger(score)) listpack.integer(score);
    else listpack.string(Slice.fromText(String(score).replace('Infinity', 'inf')));
  });
  out.string(listpack.end());
  return Type.sortedSetListpack;
}

function writeHash(out: RdbOutput, hash: HashValue): number {
  if (isPackedAs(hash, 'listpack')) {
    out.string(listpackOf(hash.entry, false));
    return Type.hashListpack;
  }
  out.count(hash.size);
  hash.fields.forEach((field, value) => {
    out.string(field);
    out.string(value);
  });
  return Type.hash;
}
