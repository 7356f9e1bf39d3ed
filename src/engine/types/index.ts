import type { Entry } from '../keyspace/entry.ts';
import type { Value, ValueType } from '../keyspace/value.ts';
import { HashValue } from './hash.ts';
import { ListValue } from './list.ts';
import { SetValue } from './set.ts';
import { SortedSetValue } from './sorted-set.ts';
import { StreamValue } from './stream.ts';
import { StringValue } from './string.ts';

/** In the order of TYPE_NAMES. */
const TYPES: readonly ValueType<Value>[] = [
  StringValue,
  ListValue,
  SetValue,
  SortedSetValue,
  HashValue,
  StreamValue,
];

/** A handle on a key of whichever type it has. */
export function valueOf(entry: Entry): Value {
  return new TYPES[entry.type](entry);
}
