import { parseInt64, type Int64 } from '../../bytes/integer.ts';
import type { Slice } from '../../bytes/slice.ts';
import type { Entry } from '../keyspace/entry.ts';
import { TYPE_NAMES } from '../keyspace/record.ts';
import type { Value } from '../keyspace/value.ts';

const AS_GIVEN = 0;
const EDITED = 1;
const TEXT = 2;
const LONGEST_EMBEDDED = 44;

export class StringValue implements Value {
  static readonly code = TYPE_NAMES.indexOf('string');
  static readonly emptyLength = 0;
  readonly entry: Entry;

  constructor(entry: Entry) {
    this.entry = entry;
  }

  /** Creates or overwrites a claimed key, whatever it held. */
  static store(entry: Entry, value: Slice, deadline: Int64 | undefined): StringValue {
    entry.reset(StringValue.code, value.length, deadline);
    value.copyTo(entry.bytes, entry.start);
    return new StringValue(entry);
  }

  /** Creates a claimed key with `length` zero bytes. */
  static zeros(entry: Entry, length: number): StringValue {
    entry.reset(StringValue.code, length, undefined);
    entry.bytes.fill(0, entry.start, entry.end);
    return new StringValue(entry);
  }

  get length(): number {
    return this.entry.end - this.entry.start;
  }

  get(): Slice {
    return this.entry.value();
  }

  /** Keeps the key's deadline. */
  set(value: Slice): void {
    this.entry.assign(value);
    this.entry.encoding = AS_GIVEN;
  }

  /** The bytes to change in place, first padded with zeros to at least `length`. */
  edit(length: number): Slice {
    const { entry } = this;
    if (length > this.length) {
      const gap = entry.splice(entry.end, 0, length - this.length);
      entry.bytes.fill(0, gap, entry.end);
    }
    entry.encoding = EDITED;
    return entry.value();
  }

  append(suffix: Slice): void {
    const { entry } = this;
    const gap = entry.splice(entry.end, 0, suffix.length);
    suffix.copyTo(entry.bytes, gap);
    entry.encoding = EDITED;
  }

  /** Keeps OBJECT ENCODING from calling it an integer, even if it reads as one. */
  markAsText(): void {
    this.entry.encoding = TEXT;
  }

  isSpent(): boolean {
    return false;
  }

  encodingName(): string {
    if (this.entry.encoding === EDITED || this.length > LONGEST_EMBEDDED) return 'raw';
    return this.entry.encoding === TEXT || parseInt64(this.get()) === undefined ? 'embstr' : 'int';
  }
}
