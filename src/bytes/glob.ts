import type { Slice } from './slice.ts';

const STAR = 0x2a;
const ANY = 0x3f;
const OPEN = 0x5b;
const ESCAPE = 0x5c;
const CLOSE = 0x5d;
const NEGATE = 0x5e;
const DASH = 0x2d;
const NO_STAR = -1;
/** Redis gives up on a pattern with more runs of stars than this ahead of its last token. */
const MOST_STARS = 1000;
/** A match may read so many bytes of its pattern again, and so many more for each byte of its subject. */
const FREE_REREADS = 2 ** 20;
const REREADS_PER_BYTE = 256;

/** A match that is too costly counts as none. */
export function matchesGlob(pattern: Slice, subject: Slice): boolean {
  return tryGlob(pattern, subject) === true;
}

/**
 * Redis's glob: `*`, `?`, `[a-z]`, `[^a]` and `\`. Every other token takes exactly one byte, so only the
 * latest star ever needs to be tried again, and the time is at most the product of the two lengths.
 * Where both are long even that is minutes, so this gives up and returns undefined.
 */
export function tryGlob(pattern: Slice, subject: Slice): boolean | undefined {
  const { bytes, end } = pattern;
  if (subject.length === 0) return pattern.length === 0;
  let token = pattern.start;
  let position = subject.start;
  let afterStar = NO_STAR;
  let retryFrom = 0;
  let stars = 0;
  let rereads = 0;
  while (position < subject.end) {
    if (token < end && bytes[token] === STAR) {
      afterStar = ++token;
      if (token === end) return true;
      if (bytes[token] !== STAR && ++stars > MOST_STARS) return false;
      retryFrom = position + 1;
      continue;
    }
    token = token < end ? matchToken(bytes, token, end, subject.bytes[position++]) : ~token;
    if (token >= 0) continue;
    if (afterStar === NO_STAR) return false;
    rereads += ~token - afterStar;
    if (rereads > FREE_REREADS + subject.length * REREADS_PER_BYTE) return undefined;
    token = afterStar;
    position = nextStart(bytes[token], subject, retryFrom);
    retryFrom = position + 1;
  }
  while (token < end && bytes[token] === STAR) token++;
  return token === end;
}

/** Passes over the bytes at which a token that starts with `first` cannot match. */
function nextStart(first: number, { bytes, end }: Slice, from: number): number {
  if (first === ANY || first === OPEN || first === ESCAPE) return from;
  let at = from;
  while (at < end && bytes[at] !== first) at++;
  return at;
}

/** Returns the offset of the next token, or its complement if the byte does not match. */
function matchToken(pattern: Buffer, at: number, end: number, byte: number): number {
  if (pattern[at] === ANY) return at + 1;
  if (pattern[at] === OPEN) return matchClass(pattern, at + 1, end, byte);
  const literal = pattern[at] === ESCAPE && at + 1 < end ? at + 1 : at;
  return pattern[literal] === byte ? literal + 1 : ~(literal + 1);
}

function matchClass(pattern: Buffer, start: number, end: number, byte: number): number {
  const isNegated = start < end && pattern[start] === NEGATE;
  let isMember = false;
  let at = isNegated ? start + 1 : start;
  for (; at < end && pattern[at] !== CLOSE; at++) {
    if (pattern[at] === ESCAPE && at + 1 < end) {
      if (pattern[++at] === byte) isMember = true;
    } else if (at + 2 < end && pattern[at + 1] === DASH) {
      // Redis compares the ends of a range as signed bytes.
      if ((signed(byte) - signed(pattern[at])) * (signed(byte) - signed(pattern[at + 2])) <= 0)
        isMember = true;
      at += 2;
    } else if (pattern[at] === byte) isMember = true;
  }
  const next = Math.min(at + 1, end);
  return isMember === isNegated ? ~next : next;
}

function signed(byte: number): number {
  return (byte << 24) >> 24;
}
