/** Readers for ids and ranges. Each throws Redis's own error for a bad one. */
import { parseInt64 } from '../../bytes/integer.ts';
import { Slice } from '../../bytes/slice.ts';
import { failure, quoted } from '../errors.ts';
import { ID_SEPARATOR, StreamId, toUint64, UINT64_MAX, type Uint64 } from '../memory/stream-id.ts';

const LONGEST_NAME_SHOWN = 64 * 1024;

const LONGEST_ID_TEXT = 127;
const ZERO = 0x30;
/** What C's `strtoull` takes, and so what Redis does. */
const LOOSE_NUMBER = /^[ \t-\r]*([+-]?)(\d+)$/;

/** Whether a word is this one character. */
export function isSymbol(arg: Slice, symbol: string): boolean {
  return arg.length === 1 && arg.at(0) === symbol.charCodeAt(0);
}

function parseUint64(bytes: Buffer, start: number, end: number): Uint64 | undefined {
  let value = 0;
  let at = start;
  for (; at < end && bytes[at] >= ZERO && bytes[at] <= ZERO + 9; at++)
    value = value * 10 + (bytes[at] - ZERO);
  if (at === end && at > start && value <= Number.MAX_SAFE_INTEGER) return value;
  const word = new Slice(bytes, start, end);
  const match = LOOSE_NUMBER.exec(word.text());
  if (!match || (match[1] === '-' && parseInt64(word) !== undefined)) return undefined;
  const magnitude = BigInt(match[2]);
  if (magnitude > UINT64_MAX) return undefined;
  return toUint64(BigInt.asUintN(64, match[1] === '-' ? -magnitude : magnitude));
}

/** Reads `ms-sequence`, or `ms` alone. As in Redis, it stops at a zero byte. */
export function parseId(arg: Slice, missingSequence: Uint64 = 0): StreamId | undefined {
  if (arg.length > LONGEST_ID_TEXT) return undefined;
  const { bytes, start } = arg;
  let separatorAt = -1;
  let end = start;
  for (; end < arg.end && bytes[end] !== 0; end++) {
    if (separatorAt < 0 && bytes[end] === ID_SEPARATOR) separatorAt = end;
  }
  const ms = parseUint64(bytes, start, separatorAt < 0 ? end : separatorAt);
  const sequence = separatorAt < 0 ? missingSequence : parseUint64(bytes, separatorAt + 1, end);
  return ms === undefined || sequence === undefined ? undefined : new StreamId(ms, sequence);
}

export function exactId(arg: Slice, missingSequence?: Uint64): StreamId {
  const id = parseId(arg, missingSequence);
  if (!id) throw failure('Invalid stream ID specified as stream command argument');
  return id;
}

/** An id, or `-` or `+` for the lowest and the highest. */
export function idOrExtreme(arg: Slice, missingSequence?: Uint64): StreamId {
  if (isSymbol(arg, '-')) return StreamId.MIN;
  return isSymbol(arg, '+') ? StreamId.MAX : exactId(arg, missingSequence);
}

function isExclusive(arg: Slice): boolean {
  return arg.length > 1 && arg.at(0) === 0x28;
}

/** The first id of a range. After `(`, the id given is left out. */
export function rangeStart(arg: Slice): StreamId {
  if (!isExclusive(arg)) return idOrExtreme(arg);
  const id = exactId(arg.sub(1)).next();
  if (!id) throw failure('invalid start ID for the interval');
  return id;
}

export function rangeEnd(arg: Slice): StreamId {
  if (!isExclusive(arg)) return idOrExtreme(arg, UINT64_MAX);
  const id = exactId(arg.sub(1), UINT64_MAX).previous();
  if (!id) throw failure('invalid end ID for the interval');
  return id;
}

/** A name in an error message, where Redis gives the whole of it. */
export function named(word: Slice): string {
  return `'${quoted(word, LONGEST_NAME_SHOWN)}'`;
}
