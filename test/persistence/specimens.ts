/** Commands that make a key of every type, on both sides of each change of encoding. */
import { Draw } from '../differential/harness/draw.ts';
import type { Call, Word } from './support.ts';

const draw = new Draw(7);
const noise = (length: number) =>
  draw.times(length, () => String.fromCharCode(draw.between(0, 255))).join('');
const numbered = (count: number, prefix = '') => draw.times(count, (index) => `${prefix}${index}`);

const INTEGERS = [0n, 6n, 7n, 12n, 15n, 23n, 31n, 32n, 53n, 63n]
  .flatMap((bits) => [2n ** bits - 1n, 2n ** bits, -(2n ** bits), -(2n ** bits) - 1n])
  .map(String);
const SHORT = [
  ...new Set([...INTEGERS, '', '-0', '007', '+1', '1.5', ' 1', '\0\xff\r\n', 'x'.repeat(63), noise(64)]),
];
/** Around each size at which a length, or a listpack's length in reverse, takes another byte. */
const LONG = [125, 126, 127, 4095, 4096, 16_377, 16_379, 16_383, 16_384].map(noise);
const SCORES = [
  '0',
  '1',
  '-1',
  '1.5',
  '0.1',
  'inf',
  '-inf',
  '1e21',
  '1e-7',
  '5e-324',
  '9007199254740993',
  '1e308',
];
const LAST = '18446744073709551615';

const paired = (words: string[]) => words.flatMap((word, at) => [word, words.at(-at)!]);
const scored = (words: string[]) => words.flatMap((word, at) => [SCORES[at % SCORES.length], word]);

export const SMALL_SPECIMENS: Word[][] = [
  ['SET', 'text', 'hello'],
  ['SET', '12345', '-70000'],
  ['SET', 'repeats', 'abcabcabd'.repeat(40)],
  ['SET', 'long name '.repeat(9), 'x', 'PXAT', '4102444800123'],
  ['SET', '', '', 'PXAT', '9223372036854775807'],
  ['RPUSH', 'list', ...SHORT],
  ['HSET', 'hash', ...paired(SHORT)],
  ['HSET', 'hash:wide', 'a', 'b'.repeat(65), '1', '2'],
  ['PEXPIREAT', 'hash', '4102444800000'],
  ['SADD', 'set', ...SHORT],
  ['SADD', 'set:16', -32_768, 0, 32_767],
  ['SADD', 'set:32', -32_769, 5],
  ['SADD', 'set:64', '-9223372036854775808', 2_147_483_648, '9223372036854775807'],
  ['ZADD', 'zset', ...scored(SHORT)],
  ['ZADD', 'zset:wide', 1, 'a'.repeat(65), 2.5, 'b'],
  ['ZADD', 'zset:wide', '-0', 'c'],
  ['XADD', 'stream', '1-5', 'a', '1', 'b', 'two'],
  ['XADD', 'stream', '2-0', 'a', '-5000', 'b', ''],
  ['XADD', 'stream', '2-1', '7', '8', '7', '9', 'c', '10'],
  ['XADD', 'stream', '3-0', 'a', 'gone', 'b', 'gone'],
  ['XADD', 'stream', `${LAST}-${LAST}`, 'a', 'last'],
  ['XGROUP', 'CREATE', 'stream', 'idle', '2-0'],
  ['XGROUP', 'CREATE', 'stream', 'busy', '0'],
  ['XGROUP', 'CREATECONSUMER', 'stream', 'busy', 'unused'],
  ['XREADGROUP', 'GROUP', 'busy', '1', 'COUNT', 2, 'STREAMS', 'stream', '>'],
  ['XREADGROUP', 'GROUP', 'busy', 'second', 'COUNT', 2, 'STREAMS', 'stream', '>'],
  ['XCLAIM', 'stream', 'busy', 'second', 0, '1-5', 'RETRYCOUNT', 70_000],
  ['XDEL', 'stream', '3-0'],
  ['XADD', 'stream:empty', 'MAXLEN', 0, '5-5', 'a', 'b'],
  ['XGROUP', 'CREATE', 'stream:unused', 'group', '$', 'MKSTREAM'],
];

export const SPECIMENS: Word[][] = [
  ...SMALL_SPECIMENS,
  ...[...SHORT, ...LONG].map((value, at) => ['SET', `string:${at}`, value]),
  ['SET', 'string:huge', `${noise(9000)}${'\0'.repeat(700)}`.repeat(70)],
  ['SET', 'string:far', noise(8191).repeat(3) + noise(8193).repeat(3)],
  ['RPUSH', 'list:long', ...numbered(20_000, 'item'), ...SHORT, ...LONG],
  ['RPUSH', 'list:4096', LONG[4]],
  ...[128, 129, 512, 513, 5000].flatMap((size) => [
    ['HSET', `hash:${size}`, ...paired(numbered(size, 'field'))],
    ['SADD', `set:words:${size}`, ...numbered(size, 'member')],
    ['SADD', `set:integers:${size}`, ...numbered(size)],
    ['ZADD', `zset:${size}`, ...scored(numbered(size, 'member'))],
  ]),
  ...LONG.map((value, at) => ['XADD', 'stream:wide', `${at + 1}-0`, 'field', value]),
  ...numbered(3000).map((id) => [
    'XADD',
    'stream:long',
    `${id}-1`,
    `field${id.length}`,
    id,
    'text',
    `entry ${id} of many`,
  ]),
  ['XGROUP', 'CREATE', 'stream:long', 'group', '0'],
  ['XREADGROUP', 'GROUP', 'group', 'reader', 'COUNT', 700, 'STREAMS', 'stream:long', '>'],
  ['XTRIM', 'stream:long', 'MAXLEN', 2850],
  ['XDEL', 'stream:long', '200-1', '201-1', '2999-1'],
];

export async function fill(call: Call, commands: Word[][]) {
  for (const command of commands) await call(...command);
}
