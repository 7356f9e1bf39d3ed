/**
 * A key and its value, in one allocation.
 *
 *   | access: 4 | flags: 1 | name element | value element | spare | heap position: 4 | deadline: 8 |
 *
 *   flags:  | saved | volatile | boxed | encoding: 2 | type: 3 |
 *
 * The last twelve bytes of the slot are in use only while the key is volatile, so a TTL can often be added
 * without moving anything. A boxed record's value is four bytes that name its box.
 */
import { toInt64, type Int64 } from '../../bytes/integer.ts';
import type { Page, Ref } from '../memory/arena.ts';

export const FLAGS_OFFSET = 4;
export const NAME_OFFSET = 5;
export const TRAILER_SIZE = 12;

export const TYPE_MASK = 0x07;
export const ENCODING_SHIFT = 3;
export const ENCODING_MASK = 0x18;
export const BOXED = 0x20;
export const VOLATILE = 0x40;
/** The running snapshot has yet to reach this key, and is to pass it over. */
export const SAVED = 0x80;

export const TYPE_NAMES = ['string', 'list', 'set', 'zset', 'hash', 'stream'] as const;
export type TypeName = (typeof TYPE_NAMES)[number];

const HALF = 2 ** 32;

export function readAccess(page: Page, ref: Ref): number {
  return page.words[page.offsetOf(ref) >> 2];
}

export function isVolatile(page: Page, ref: Ref): boolean {
  return (page.bytes[page.offsetOf(ref) + FLAGS_OFFSET] & VOLATILE) !== 0;
}

/** The index, in the page's words, of the heap position. */
function trailerOf(page: Page, ref: Ref): number {
  return (page.offsetOf(ref) + page.slotSize - TRAILER_SIZE) >> 2;
}

export function readHeapPosition(page: Page, ref: Ref): number {
  return page.words[trailerOf(page, ref)];
}

export function writeHeapPosition(page: Page, ref: Ref, position: number): void {
  page.words[trailerOf(page, ref)] = position;
}

/** Rounded if it is past 2^53, which no comparison with the present can notice. */
export function readDeadlineMs(page: Page, ref: Ref): number {
  const trailer = trailerOf(page, ref);
  return page.words[trailer + 2] * HALF + (page.words[trailer + 1] >>> 0);
}

export function readExactDeadline(page: Page, ref: Ref): Int64 {
  const rounded = readDeadlineMs(page, ref);
  if (Number.isSafeInteger(rounded)) return rounded;
  const trailer = trailerOf(page, ref);
  return toInt64((BigInt(page.words[trailer + 2]) << 32n) + BigInt(page.words[trailer + 1] >>> 0))!;
}

export function writeDeadline(page: Page, ref: Ref, deadlineMs: Int64): void {
  const trailer = trailerOf(page, ref);
  const isSmall = typeof deadlineMs === 'number';
  page.words[trailer + 1] = isSmall ? deadlineMs : Number(BigInt.asIntN(32, deadlineMs));
  page.words[trailer + 2] = isSmall ? Math.floor(deadlineMs / HALF) : Number(deadlineMs >> 32n);
}

export function copyTrailer(fromPage: Page, from: Ref, toPage: Page, to: Ref): void {
  const source = trailerOf(fromPage, from);
  const target = trailerOf(toPage, to);
  for (let word = 0; word < TRAILER_SIZE / 4; word++)
    toPage.words[target + word] = fromPage.words[source + word];
}
