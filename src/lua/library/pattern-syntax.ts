/** Turns a Lua pattern into a list of steps. */
import { spend } from '../runtime/budget.ts';
import { untilNul } from './arguments.ts';
import { memoized } from './memoized.ts';

export const MAX_CAPTURES = 32;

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
  /** The bytes that a match of the pattern from here on must start with, where that is certain. */
  opening: ByteSet | undefined;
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
export const ANYTHING: ByteSet = new Uint8Array(256).fill(1);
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
    steps.push({ kind, set, text, opening: undefined });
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

/** Lets the matcher pass over places where the rest of the pattern cannot start. */
function findOpenings(steps: Step[]): void {
  let openCount = 0;
  let captureCount = 0;
  for (const { kind } of steps) {
    if (kind === 'open' || kind === 'position') captureCount++;
    if (kind === 'open' || kind === 'close') openCount += kind === 'open' ? 1 : -1;
    // Skipping must not hide a misplaced capture, which is an error once it is reached.
    if (openCount < 0 || captureCount > MAX_CAPTURES) return;
  }
  for (let at = steps.length - 1; at >= 0; at--) {
    const step = steps[at];
    if (step.kind === 'one' || step.kind === '+') step.opening = step.set;
    else if (step.kind === 'open' || step.kind === 'position' || step.kind === 'close')
      step.opening = steps[at + 1]?.opening;
  }
}

/** A pattern ends at its first zero byte, as in Lua 5.1. */
export const stepsOf = memoized((pattern) => {
  const steps = parse(untilNul(pattern));
  findOpenings(steps);
  return steps;
});
