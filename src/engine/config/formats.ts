import { parseInt64 } from '../../bytes/integer.ts';
import { Slice } from '../../bytes/slice.ts';

/** Says what is wrong with a directive's value, in Redis's words. */
export class BadValueError extends Error {}

/** How a directive's value is read and shown. */
export interface Format<Value> {
  /** `current` is the value in force, for a directive that is set a part at a time. */
  parse(text: string, current?: Value): Value;
  show(value: Value): string;
  /** Whether it takes several words. They reach `parse` joined by spaces. */
  readonly isList?: boolean;
}

const UNITS: Record<string, number> = {
  '': 1,
  b: 1,
  k: 1e3,
  kb: 2 ** 10,
  m: 1e6,
  mb: 2 ** 20,
  g: 1e9,
  gb: 2 ** 30,
};

/** The largest 64-bit integer has no exact double, and must still be read back from what is shown. */
export function showNumber(value: number): string {
  return value >= 2 ** 63 ? '9223372036854775807' : BigInt(value).toString();
}

function within(value: number, lowest: number, highest: number): number {
  if (value >= lowest && value <= highest) return value;
  throw new BadValueError(`argument must be between ${lowest} and ${showNumber(highest)} inclusive`);
}

export const INT32_MAX = 2 ** 31 - 1;

export function integer(lowest: number, highest = Infinity): Format<number> {
  return {
    parse(text) {
      const value = parseInt64(Slice.fromText(text));
      if (value === undefined) throw new BadValueError("argument couldn't be parsed into an integer");
      return within(Number(value), lowest, highest);
    },
    show: showNumber,
  };
}

/** A number of bytes, with an optional unit such as `mb`. */
export function memory(lowest = 0): Format<number> {
  return {
    parse(text) {
      const match = /^(\d+)([kmg]?b?)$/.exec(text.toLowerCase());
      if (!match) throw new BadValueError('argument must be a memory value');
      return within(Math.min(Number(match[1]) * UNITS[match[2]], 2 ** 63), lowest, Infinity);
    },
    show: showNumber,
  };
}

export function oneOf<const Choice extends string>(...choices: Choice[]): Format<Choice> {
  return {
    parse(text) {
      const choice = choices.find((one) => one === text.toLowerCase());
      if (choice) return choice;
      throw new BadValueError(`argument(s) must be one of the following: ${choices.join(', ')}`);
    },
    show: (choice) => choice,
  };
}

export const yesOrNo: Format<boolean> = {
  parse(text) {
    if (!/^(yes|no)$/i.test(text)) throw new BadValueError("argument must be 'yes' or 'no'");
    return text.toLowerCase() === 'yes';
  },
  show: (value) => (value ? 'yes' : 'no'),
};

export const anyText: Format<string> = { parse: (value) => value, show: (value) => value };

export const anyWords: Format<string> = { ...anyText, isList: true };

/** Turns down the values that ask for something Redstart lacks. `advice` says what to do instead. */
export function refusing<Value>(
  format: Format<Value>,
  isRefused: (value: Value) => boolean,
  advice: string,
): Format<Value> {
  return {
    ...format,
    parse(text, current) {
      const value = format.parse(text, current);
      if (isRefused(value)) throw new BadValueError(advice);
      return value;
    },
  };
}

const EVENT_CLASSES = 'g$lshzxetd';

/** The letters of `notify-keyspace-events`, with `A` spelt out. */
export const eventLetters: Format<string> = {
  parse(letters) {
    if (/[^Ag$lshzxeKEtmdn]/.test(letters)) {
      throw new BadValueError("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.");
    }
    const wanted = letters.replaceAll('A', EVENT_CLASSES);
    return `${EVENT_CLASSES}nKEm`.replace(/./g, (letter) => (wanted.includes(letter) ? letter : ''));
  },
  show: (letters) => letters.replace(EVENT_CLASSES, 'A'),
};
