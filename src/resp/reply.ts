import { formatDouble } from '../bytes/double.ts';
import type { Int64 } from '../bytes/integer.ts';
import type { Slice } from '../bytes/slice.ts';
import { shortDecimal } from './short-decimal.ts';

export type Protocol = 2 | 3;

/**
 * Where a command writes its answer: as RESP bytes, JavaScript values or Lua values. An aggregate announces
 * its size and its items follow. Strings are text, with one character for each byte.
 *
 * A sink implements RESP2's types. RESP3's fall back to their RESP2 shapes here, so a sink that speaks RESP3
 * overrides them and calls `super` when `protocol` is 2.
 */
export abstract class Reply {
  protocol: Protocol = 2;

  abstract status(text: string): void;
  /** The text starts with its code, such as `ERR`. */
  abstract error(text: string): void;
  abstract integer(value: Int64): void;
  abstract bulk(value: Slice): void;
  /** A bulk string. */
  abstract text(value: string): void;
  abstract null(): void;
  abstract array(length: number): void;

  /** A position to go back to, should the command that starts now fail halfway through its answer. */
  abstract mark(): number;
  abstract rewind(mark: number): void;

  ok(): void {
    this.status('OK');
  }

  bulkOrNull(value: Slice | undefined): void {
    if (value === undefined) this.null();
    else this.bulk(value);
  }

  bulks(values: readonly Slice[]): void {
    this.array(values.length);
    for (const value of values) this.bulk(value);
  }

  texts(values: readonly string[]): void {
    this.array(values.length);
    for (const value of values) this.text(value);
  }

  /** Announces `count` pairs, each begun by `pair()`: nested in RESP3, and flat in RESP2. */
  pairs(count: number): void {
    this.array(this.protocol === 3 ? count : count * 2);
  }

  pair(): void {
    if (this.protocol === 3) this.array(2);
  }

  nullArray(): void {
    this.null();
  }

  map(size: number): void {
    this.array(size * 2);
  }

  set(size: number): void {
    this.array(size);
  }

  push(length: number): void {
    this.array(length);
  }

  double(value: number): void {
    const digits = shortDecimal(value);
    if (digits) this.bulk(digits);
    else this.text(formatDouble(value));
  }

  /** A double whose digits the command has chosen. */
  doubleText(digits: string): void {
    if (this.protocol === 2) this.text(digits);
    else this.double(Number(digits));
  }

  boolean(value: boolean): void {
    this.integer(value ? 1 : 0);
  }

  bigNumber(digits: string): void {
    this.text(digits);
  }

  /** Text meant for people. `format` has three letters. */
  verbatim(value: string, _format = 'txt'): void {
    this.text(value);
  }
}

/** Drops every answer. */
export class SilentReply extends Reply {
  status(): void {}
  error(): void {}
  integer(): void {}
  bulk(): void {}
  text(): void {}
  null(): void {}
  array(): void {}
  rewind(): void {}

  mark(): number {
    return 0;
  }
}
