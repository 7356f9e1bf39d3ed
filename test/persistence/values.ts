/** Stored values, type first, of kinds that no server of today writes. */
import type { Word } from './support.ts';

const char = (...codes: number[]) => String.fromCharCode(...codes);
const string = (text: string) => char(text.length) + text;
const id = (ms: number) => char(ms).padStart(8, '\0') + '\0'.repeat(8);

function listpack(...elements: (string | number)[]): string {
  const body = elements
    .map((one) =>
      typeof one === 'number' ? char(one, 1) : char(0x80 | one.length) + one + char(one.length + 1),
    )
    .join('');
  return string(`${char(body.length + 7, 0, 0, 0, elements.length, 0)}${body}\xff`);
}

function ziplist(...encoded: string[]): string {
  const entries = encoded.map((one, at) => char(at === 0 ? 0 : encoded[at - 1].length + 1) + one);
  const end = 10 + entries.join('').length;
  const header = char(end + 1, 0, 0, 0, end - entries.at(-1)!.length, 0, 0, 0, entries.length, 0);
  return string(`${header}${entries.join('')}\xff`);
}

/** A node with an entry `f v` at each of these distances from its id. */
const node = (ms: number, ...distances: number[]) =>
  string(id(ms)) +
  listpack(distances.length, 0, 1, 'f', 0, ...distances.flatMap((one) => [2, one, 0, 'v', 4]));
const delivery = (ms: number) => `${id(ms)}${'\0'.repeat(8)}\x01`;
const consumer = (name: string, ...ids: number[]) =>
  string(name) + '\0'.repeat(8) + char(ids.length) + ids.map(id).join('');
const counted = (parts: string[]) => char(parts.length) + parts.join('');
const group = (deliveries: string[], consumers: string[]) =>
  `\x01g\x05\x00${counted(deliveries)}${counted(consumers)}`;
/** In the first layout, with the one entry 5-0. */
const streamWith = (...groups: string[]) => `\x0f\x01${node(5, 0)}\x01\x05\x00${counted(groups)}`;

const RANGE = ['LRANGE', 'key', 0, -1];
const SCORES = ['ZRANGE', 'key', 0, -1, 'WITHSCORES'];
const INTEGERS = [
  '\xf1',
  '\xfd',
  '\xfe\x80',
  '\xc0\x00\x80',
  '\xf0\xff\xff\xff',
  `\xe0${'\xff'.repeat(7)}\x7f`,
];

export const OLD_VALUES: [title: string, value: string, command: Word[], reply: unknown][] = [
  ['a zipmap', `\x09${string('\x01\x01a\x02\x01bc?\xff')}`, ['HGETALL', 'key'], ['a', 'bc']],
  [
    'a ziplist',
    `\x0a${ziplist(...INTEGERS)}`,
    RANGE,
    ['0', '12', '-128', '-32768', '-1', '9223372036854775807'],
  ],
  [
    'a list of ziplists',
    `\x0e\x02${ziplist('\x01a')}${ziplist('\x40\x01b', '\x80\0\0\0\x01c')}`,
    RANGE,
    ['a', 'b', 'c'],
  ],
  ['a list with a plain node', `\x12\x02\x01\x01a\x02${listpack('b')}`, RANGE, ['a', 'b']],
  ['a hash in a ziplist', `\x0d${ziplist('\x01a', '\xf2')}`, ['HGETALL', 'key'], ['a', '1']],
  ['a sorted set in a ziplist', `\x0c${ziplist('\x01a', '\x031.5')}`, SCORES, ['a', '1.5']],
  ['scores in text', '\x03\x03\x01a\xff\x01b\x032.5\x01c\xfe', SCORES, ['a', '-inf', 'b', '2.5', 'c', 'inf']],
  ['a set in a listpack', `\x14${listpack(3, 1)}`, ['SMEMBERS', 'key'], ['3', '1']],
  [
    'the first layout of streams',
    streamWith(group([delivery(5)], [consumer('c', 5)])),
    ['XINFO', 'GROUPS', 'key'],
    [['name', 'g', 'consumers', 1, 'pending', 1, 'last-delivered-id', '5-0', 'entries-read', 1, 'lag', 0]],
  ],
];

export const DAMAGED_VALUES: [cause: string, value: string][] = [
  ['there is no type 8', '\x08\x00'],
  ['a string states a length of 4294967295 bytes', '\x00\x80\xff\xff\xff\xff'],
  ['a compressed string does not have the length', '\x00\xc3\x02\x80\x10\0\0\0\x00a'],
  ['a compressed string refers to bytes before its start', '\x00\xc3\x02\x03\x20\x00'],
  ['a set has the same member twice', '\x02\x02\x011\xc0\x01'],
  ['a hash has the same field twice', `\x10${listpack('7', 'a', 7, 'b')}`],
  ['ends in the middle of a pair', `\x10${listpack('a')}`],
  ['a sorted set has the same member twice', `\x11${listpack('a', 1, 'a', 2)}`],
  ['a score that is not a number', `\x05\x01\x01a${'\xff'.repeat(8)}`],
  ['a score that is not a number', `\x11${listpack('a', 'nan')}`],
  ['an intset is out of order', `\x0b${string('\x02\0\0\0\x02\0\0\0\x05\0\x05\0')}`],
  ['a listpack has a malformed element', `\x14${listpack('ab').replace('\x82', '\x85')}`],
  ['a ziplist is malformed', `\x0a${ziplist('\x05a')}`],
  ['a list has a node of an unknown kind', '\x12\x01\x03\x01a'],
  ["a stream's entries are out of order", `\x0f\x02${node(5, 0, 2)}${node(6, 0)}\x03\x09\x00\x00`],
  ['a stream does not have the length', `\x0f\x01${node(5, 0, 1)}\x01\x09\x00\x00`],
  ['a stream has an entry past its last id', `\x0f\x01${node(5, 0)}\x01\x04\x00\x00`],
  ['a stream has the same group twice', streamWith(group([], []), group([], []))],
  ['the same pending entry twice', streamWith(group([delivery(5), delivery(5)], []))],
  ['a pending entry has no consumer', streamWith(group([delivery(5)], []))],
  ['the same consumer twice', streamWith(group([], [consumer('c'), consumer('c')]))],
  ["not its group's to give", streamWith(group([delivery(5)], [consumer('c', 5), consumer('d', 5)]))],
];
