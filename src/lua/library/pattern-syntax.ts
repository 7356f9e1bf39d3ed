/** Turns a Lua pattern into a list of steps. */
import { spend } from '../runtime/budget.ts';

/** Which of the 256 bytes belong. */
export type ByteSet = Uint8Array;

export interface Step {
  /** Lua finds a fault in a pattern only when matching gets that far, so a fault is a step too. */
  kind:
    | 'one'
    | '?'
    | '*'
    | '+'
    | '-'
    | 'open'
    | 'position'
    | 'close'
    | 'end'
    | 'balance'
    | 'frontier'
    | 'again'
    | 'fault';
  set: ByteSet;
  /** The two delimiters to balance, the digit of the capture to match again, or the fault's message. */
  text: string;
}

const CLASSES = new Map(
  Object.entries({
    a: /[a-z]/i,
    c: /[^ -~\x80-\xff]/,
    d: /\d/,
    l: /[a-z]/,
    p: /[!-/:-@[-`{-~]/,
    s: /[\t-\r ]/,
    u: /[A-Z]/,
    w: /[a-z\d]/i,
    x: /[a-f\d]/i,
    z: { test: (char: string) => char === '\0' },
  }),
);
const NOTHING: ByteSet = new Uint8Array(256);
const ANYTHING: ByteSet = new Uint8Array(256).fill(1);
const namedSets = new Map<string, ByteSet>();

function namedSet(name: string, includes: (char: string) => boolean): ByteSet {
  let set = namedSets.get(name);
  if (!set)
    namedSets.set(name, (set = NOTHING.map((_, byte) => Number(includes(String.fromCharCode(byte))))));
  return set;
}

function literalSet(literal: string): ByteSet {
  return namedSet(literal, (char) => char === literal);
}

/** What `%` and this character stand for. A class in upper case is its complement. */
function escapeSet(letter: string): ByteSet {
  const lower = letter.toLowerCase();
  const members = CLASSES.get(lower);
  return members
    ? namedSet(`%${letter}`, (char) => members.test(char) === (letter === lower))
    : literalSet(letter);
}

/** Finds the `]` of the set that opens at `start`. The first member may itself be a `]`. */
function endOfSet(pattern: string, start: number): number | undefined {
  let at = start + (pattern[start + 1] === '^' ? 2 : 1);
  do at += pattern[at] === '%' ? 2 : 1;
  while (at < pattern.length && pattern[at] !== ']');
  return at < pattern.length ? at : undefined;
}

function bracketSet(members: string): ByteSet {
  const isNegated = members.startsWith('^');
  const set = new Uint8Array(256);
  for (let at = Number(isNegated); at < members.length; at++) {
    spend(64);
    if (members[at] === '%') {
      const escaped = escapeSet(members[++at] ?? ']');
      for (let byte = 0; byte < 256; byte++) set[byte] |= escaped[byte];
    } else if (members[at + 1] === '-' && at + 2 < members.length) {
      set.fill(1, members.charCodeAt(at), members.charCodeAt(at + 2) + 1);
      at += 2;
    } else {
      set[members.charCodeAt(at)] = 1;
    }
  }
  return isNegated ? set.map((member) => 1 - member) : set;
}

/** Each set takes 256 bytes outside the heap, where the memory limit cannot see them. */
const MAX_SETS = 10_000;

function parse(pattern: string): Step[] {
  const steps: Step[] = [];
  const add = (kind: Step['kind'], set = NOTHING, text = ''): Step[] => {
    steps.push({ kind, set, text });
    return steps;
  };
  const fault = (message: string): Step[] => add('fault', NOTHING, message);

  let setCount = 0;
  for (let at = 0; at < pattern.length;) {
    spend(8);
    const [char, following] = [pattern[at], pattern.charAt(at + 1)];
    const escaped = char === '%' ? following : undefined;
    if (escaped === '') return fault("malformed pattern (ends with '%')");
    if (char === '(' || char === ')' || (char === '$' && following === '')) {
      if (char === '(') add(following === ')' ? 'position' : 'open');
      else add(char === ')' ? 'close' : 'end');
      at += char === '(' && following === ')' ? 2 : 1;
    } else if (escaped === 'b') {
      if (at + 4 > pattern.length) return fault('unbalanced pattern');
      add('balance', NOTHING, pattern.slice(at + 2, (at += 4)));
    } else if (escaped !== undefined && escaped >= '0' && escaped <= '9') {
      add('again', NOTHING, escaped);
      at += 2;
    } else {
      if (escaped === 'f' && pattern[(at += 2)] !== '[') return fault("missing '[' after '%f' in pattern");
      let set: ByteSet;
      if (pattern[at] === '[') {
        const end = endOfSet(pattern, at);
        if (end === undefined) return fault("malformed pattern (missing ']')");
        if (++setCount > MAX_SETS) return fault('pattern too complex');
        set = bracketSet(pattern.slice(at + 1, end));
        at = end + 1;
      } else {
        if (escaped === undefined) set = char === '.' ? ANYTHING : literalSet(char);
        else set = escapeSet(escaped);
        at += escaped === undefined ? 1 : 2;
      }
      const repeat = pattern[at];
      if (escaped === 'f') {
        add('frontier', set);
      } else if (repeat === '?' || repeat === '*' || repeat === '+' || repeat === '-') {
        add(repeat, set);
        at++;
      } else {
        add('one', set);
      }
    }
  }
  return steps;
}

const MAX_CACHED_PATTERNS = 256;
const MAX_CACHED_LENGTH = 128;
const cache = new Map<string, Step[]>();

/** A pattern ends at its first zero byte, as in Lua 5.1. */
export function stepsOf(pattern: string): Step[] {
  let steps = pattern.length <= MAX_CACHED_LENGTH ? cache.get(pattern) : undefined;
  if (steps) return steps;
  steps = parse(pattern.split('\0', 1)[0]);
  if (pattern.length <= MAX_CACHED_LENGTH) {
    if (cache.size === MAX_CACHED_PATTERNS) cache.clear();
    // A copy, since a slice would keep the whole of a long string alive.
    cache.set(structuredClone(pattern), steps);
  }
  return steps;
}
