/** Reads the formats of `struct`, with the sizes of a 64-bit little-endian machine. */
import { spend } from '../runtime/budget.ts';
import { untilNul } from './arguments.ts';
import { memoized } from './memoized.ts';

export interface Field {
  /** A fault is an error only once it is reached, so it is a field too. */
  kind: 'signed' | 'unsigned' | 'float' | 'chars' | 'string' | 'pad' | 'unknown' | 'fault';
  size: number;
  /** The field starts at a multiple of this. */
  boundary: number;
  isLittleEndian: boolean;
  /** The option as written, or a fault's message. */
  text: string;
}

const MAX_INTEGER_BYTES = 32;
const DEFAULT_ALIGNMENT = 8;
const OPTION = /([!ciI])(\d*)|[^]/g;
const OPTIONS = new Map<string, [Field['kind'], number]>([
  ['b', ['signed', 1]],
  ['B', ['unsigned', 1]],
  ['h', ['signed', 2]],
  ['H', ['unsigned', 2]],
  ['i', ['signed', 4]],
  ['I', ['unsigned', 4]],
  ['l', ['signed', 8]],
  ['L', ['unsigned', 8]],
  ['T', ['unsigned', 8]],
  ['f', ['float', 4]],
  ['d', ['float', 8]],
  ['c', ['chars', 1]],
  ['s', ['string', 0]],
  ['x', ['pad', 1]],
]);

function faultIn(option: string, count: number): string | undefined {
  if (count >= 2 ** 31) return 'integral size overflow';
  if (option === '!')
    return count === 0 || count & (count - 1) ? `alignment ${count} is not a power of 2` : undefined;
  if (option === 'c' || count <= MAX_INTEGER_BYTES) return undefined;
  return `integral size ${count} is larger than limit of ${MAX_INTEGER_BYTES}`;
}

export const fieldsOf = memoized((format) => {
  const fields: Field[] = [];
  let isLittleEndian = true;
  let alignment = 1;
  for (const [whole, option = whole, digits] of untilNul(format).matchAll(OPTION)) {
    spend(16);
    const [kind, usualSize] = OPTIONS.get(option) ?? ['unknown', option === '!' ? DEFAULT_ALIGNMENT : 0];
    const size = digits ? Number(digits) : usualSize;
    const fault = faultIn(option, size);
    const boundary = kind === 'chars' ? 1 : Math.max(1, Math.min(size, alignment));
    if (fault)
      return [...fields, { kind: 'fault', size, boundary, isLittleEndian, text: fault } satisfies Field];
    if (option === '<' || option === '>') isLittleEndian = option === '<';
    else if (option === '!') alignment = size;
    else if (option !== ' ') fields.push({ kind, size, boundary, isLittleEndian, text: option });
  }
  return fields;
});

/** The bytes to skip before a field that would otherwise start at `offset`. */
export function paddingBefore({ boundary }: Field, offset: number): number {
  return (boundary - (offset & (boundary - 1))) & (boundary - 1);
}
