import type { Draw } from '../harness/draw.ts';

const NUMBERS = (
  '0 1 2 3 -1 -2 7 10 31 32 127 128 255 256 -32 -33 -128 -129 65535 65536 -32768 -32769 0.5 1.5 2.5 -0.5 0.125 0.1 ' +
  '9.5 99.95 1e-5 1e-300 1e14 1e15 1e21 1e300 2^31 -2^31 -2^31-1 2^32 2^53 2^63 -2^63 2^64 1/0 -1/0 100000000000005 ' +
  '1700000000123 1700000000.123456'
).split(' ');
const STRINGS = [
  '',
  'a',
  'abc',
  'Hello, World',
  'a\0b',
  '\xe9\xff\xb5',
  ' 12 ',
  '3',
  '0x1F',
  '1e2',
  'a b\tc\n',
];

export function quote(text: string): string {
  return `"${text.replace(/[^ -~]|["\\]/g, (char) => `\\${String(char.charCodeAt(0)).padStart(3, '0')}`)}"`;
}

export function number(draw: Draw): string {
  if (draw.chance(0.6)) return `(${draw.pick(NUMBERS)})`;
  return `(${((draw.fraction() - 0.3) * 10 ** draw.between(-8, 18)).toPrecision(draw.between(1, 17))})`;
}

export function smallInteger(draw: Draw): string {
  return String(draw.between(-6, 8));
}

export function string(draw: Draw): string {
  return quote(draw.pick(STRINGS));
}

/** Up to `most` of these pieces, joined. */
export function pieces(draw: Draw, choices: readonly string[], most: number): string {
  return draw.times(draw.between(0, most), () => draw.pick(choices)).join('');
}

/** Nested data whose tables have one key at most, outside arrays, since the order of keys is not defined. */
export function data(draw: Draw, depth = 0): string {
  const shape = draw.between(0, depth > 2 ? 2 : 4);
  if (shape === 0) return number(draw);
  if (shape === 1)
    return draw.chance(0.8) ? string(draw) : quote(pieces(draw, ['/', '"', '\\', '\x7f', '\b', 'x'], 60));
  if (shape === 2) return draw.pick(['true', 'false', 'cjson.null']);
  if (shape === 3)
    return `{[${draw.chance(0.7) ? string(draw) : smallInteger(draw)}]=${data(draw, depth + 1)}}`;
  return `{${draw.times(draw.pick([0, 1, 2, 3, 16]), () => data(draw, depth + 1)).join()}}`;
}
