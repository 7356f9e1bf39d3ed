import ms from 'ms';
import { invalidArgument } from './errors.ts';

/** Milliseconds, or text with a unit such as `'500ms'`, `'10s'`, `'15m'`, `'1h'` or `'30d'`. */
export type Duration = number | string;

const LONGEST_DURATION_MS = 100 * 365.25 * 86_400_000;

/** A value as an error shows it: short and on one line. Never pass it what may hold a secret. */
export function shown(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}…` : value);
  if (typeof value === 'function') return 'a function';
  if (typeof value === 'object' && value !== null) return Array.isArray(value) ? 'an array' : 'an object';
  return String(value);
}

/** Refuses anything but an object whose properties all have known names. */
export function checkOptions(owner: string, options: unknown, known: readonly string[]): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw invalidArgument(`The options of ${owner} must be an object`);
  }
  for (const name in options) {
    if (!known.includes(name)) {
      throw invalidArgument(`${owner} has no option ${shown(name)}. It takes ${known.join(', ')}`);
    }
  }
}

/** Whole milliseconds, rounded up. */
export function durationMs(name: string, value: unknown, { allowZero = false } = {}): number {
  const parsed: unknown = typeof value === 'string' && value !== '' ? ms(value as ms.StringValue) : value;
  if (typeof parsed !== 'number' || !(allowZero ? parsed >= 0 : parsed > 0) || parsed > LONGEST_DURATION_MS) {
    throw invalidArgument(
      `${name} must be a positive duration of at most 100 years, such as 500 or '10s', not ${shown(value)}`,
    );
  }
  // '1.1h' comes to 3960000.0000000005, which is not a reason to round up.
  return Math.ceil(Number.isInteger(parsed) ? parsed : Number(parsed.toPrecision(15)));
}

export function wholeNumber(name: string, value: unknown, max: number, min = 1): number {
  if (typeof value !== 'number' || !Number.isInteger(value) || value < min || value > max) {
    throw invalidArgument(`${name} must be a whole number from ${min} to ${max}, not ${shown(value)}`);
  }
  return value;
}

export function oneOf<const Choice>(name: string, value: unknown, choices: readonly Choice[]): Choice {
  if (!choices.includes(value as Choice)) {
    throw invalidArgument(`${name} must be one of ${choices.map(shown).join(', ')}, not ${shown(value)}`);
  }
  return value as Choice;
}

export function checkFunction(name: string, value: unknown): void {
  if (typeof value !== 'function') throw invalidArgument(`${name} must be a function, not ${shown(value)}`);
}
