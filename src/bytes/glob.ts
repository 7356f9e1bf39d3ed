import type { Slice } from './slice.ts';

const STAR = 0x2a;
const ANY = 0x3f;
const OPEN = 0x5b;
const ESCAPE = 0x5c;
const CLOSE = 0x5d;
const NEGATE = 0x5e;
const DASH = 0x2d;
const NO_MATCH = -1;
/** Redis gives up on a pattern with more runs of stars than this ahead of its last token. */
const MOST_STARS = 1000;

/**
 * Redis's glob: `*`, `?`, `[a-z]`, `[^a]` and `\`. Every other token takes exactly one byte, so only the
 * latest star ever needs to be tried again, and the time is at most the product of the two lengths.
 */
export function matchesGlob(pattern: Slice, subject: Slice): boolean {
  const { bytes, end } = pattern;
  if (subject.length === 0) return pattern.length === 0;
  let token = pattern.start;
  let position = subject.start;
  let afterStar = NO_MATCH;
  let retryFrom = 0;
  let stars = 0;
  while (position < subject.end) {
    if (token < end && bytes[token] === STAR) {
      afterStar = ++token;
      if (token === end) return true;
      if (bytes[token] !== STAR && ++stars > MOST_STARS) return false;
      retryFrom = position + 1;
      continue;
    }
    token = token < end ? matchToken(bytes, token, end, subject.bytes[position++]) : NO_MATCH;
    if (token !== NO_MATCH) continue;
    if (afterStar === NO_MATCH) return false;
    token = afterStar;
    position = retryFrom++;
  }
  while (token < end && bytes[token] === STAR) token++;
  return token === end;
}

/** Returns the offset of the next token. */
function matchToken(pattern: Buffer, at: number, end: number, byte: number): number {
  if (pattern[at] === ANY) return at + 1;
  if (pattern[at] === OPEN) return matchClass(pattern, at + 1, end, byte);
  const literal = pattern[at] === ESCAPE && at + 1 < end ? at + 1 : at;
  return pattern[literal] === byte ? literal + 1 : NO_MATCH;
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
  return isMember === isNegated ? NO_MATCH : Math.min(at + 1, end);
}

function signed(byte: number): number {
  return (byte << 24) >> 24;
}
