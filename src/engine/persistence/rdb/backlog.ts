import type { Slice } from '../../../bytes/slice.ts';
import type { Entry } from '../../keyspace/entry.ts';
import { tableOf } from '../../types/warming.ts';
import { lasting } from './digits.ts';

const MOST_MEMBERS = 64;
const MOST_BYTES = 16 * 1024;

/** A field's value, a member's score, or nothing in a set. */
export type Detail = Slice | number | undefined;

/**
 * Members that have been read, and are added several at a time. Each would wait for memory to find its slot in
 * a large table, and this way the waits overlap. See `HashTable.warm`.
 */
export class Backlog {
  private readonly entry: Entry;
  private readonly add: (name: Slice, detail: Detail) => void;
  private readonly names: Slice[] = [];
  private readonly details: Detail[] = [];
  private count = 0;
  private byteCount = 0;

  constructor(entry: Entry, add: (name: Slice, detail: Detail) => void) {
    this.entry = entry;
    this.add = add;
  }

  /** For strings that `RdbInput.string` gave. */
  push(name: Slice, detail: Detail): void {
    const isString = typeof detail === 'object';
    this.names[this.count] = lasting(name);
    this.details[this.count] = isString ? lasting(detail) : detail;
    this.byteCount += name.length + (isString ? detail.length : 0);
    if (++this.count === MOST_MEMBERS || this.byteCount > MOST_BYTES) this.flush();
  }

  flush(): void {
    const { entry, names, details, count } = this;
    if (entry.exists) tableOf(entry)?.warm(names, 0, count);
    for (let index = 0; index < count; index++) this.add(names[index], details[index]);
    this.count = this.byteCount = 0;
  }
}
