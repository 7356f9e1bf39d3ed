import type { Reply } from '../support/resp-client.ts';
import { CLOCK_SLACK_MS } from './harness/checks.ts';
import type { Draw, Words } from './harness/draw.ts';
import type { Check, Command, Family, Rule } from './harness/family.ts';

const LARGEST = '18446744073709551615';
const EDGES = [
  '0',
  '1',
  '4294967296',
  '281474976710656',
  '9007199254740991',
  '9007199254740992',
  '9223372036854775808',
  '18446744073709551614',
  LARGEST,
];
const ODD_IDS = [
  '',
  '-',
  '+',
  '$',
  '>',
  '(',
  '(-',
  '(+',
  '1-',
  '-1',
  '1-2-3',
  '1--1',
  '1--0',
  '1--01',
  ' 1',
  '+1-+1',
  '01-01',
  '1-1 ',
  '1-1\0x',
  '1.5',
  '*-1',
  '1-1-*',
  '-*',
  '18446744073709551616',
  '1-18446744073709551616',
  '1'.padStart(127, '0'),
  '1'.padStart(128, '0'),
];
/** A time that is long past, so that idle times are either next to nothing or far beyond `LONG_IDLE_MS`. */
const LONG_AGO_MS = 1_000_000_000_000;
const LONG_IDLE_MS = 10 * CLOCK_SLACK_MS;

const highestMs = new WeakMap<Draw, number>();

const key = (draw: Draw) => (draw.chance(0.7) ? 'stream:0' : draw.key('stream'));
const group = (draw: Draw) => (draw.chance(0.8) ? 'g' : draw.pick(['h', 'h', '', '\xff\0g']));
const consumer = (draw: Draw) => draw.pick(['ann', 'ann', 'bob', 'bob', 'Cy', '', '\xfe\r\n']);
const idleTime = (draw: Draw) => draw.pick([0, 0, -1, LONG_IDLE_MS]);

/** Usually near the ids that have been added. */
function id(draw: Draw): string {
  if (draw.chance(0.03)) return draw.pick(ODD_IDS);
  if (draw.chance(0.03)) return `${draw.pick(EDGES)}-${draw.pick(EDGES)}`;
  const highest = highestMs.get(draw) ?? 0;
  const ms = draw.between(draw.chance(0.5) ? 0 : Math.max(0, highest - 4), highest + 1);
  return draw.pick([`${ms}`, `${ms}-0`, `${ms}-0`, `${ms}-1`]);
}

function risingId(draw: Draw): string {
  if (draw.chance(0.1)) return id(draw);
  const ms = (highestMs.get(draw) ?? 0) + draw.pick([0, 1, 1]);
  highestMs.set(draw, ms);
  return draw.chance(0.8) ? `${ms}-*` : `${ms}-${draw.pick([0, 1, 300, 70_000])}`;
}

function bound(draw: Draw, extreme: string): string {
  if (draw.chance(0.4)) return extreme;
  return draw.chance(0.25) ? `(${id(draw)}` : id(draw);
}

function trim(draw: Draw): Words {
  const sign = draw.pick([[], '=', '~', '~']);
  const rule = draw.chance(0.5) ? ['MAXLEN', sign, draw.integer(0, 20)] : ['MINID', sign, id(draw)];
  return [rule, draw.maybe(['LIMIT', draw.integer(0, 8)], sign === '~' ? 0.4 : 0.05)];
}

function fields(draw: Draw): Words {
  if (draw.chance(0.6)) return ['event', draw.value(), '7', draw.member()];
  return draw.few(() => [draw.member(), draw.value()]);
}

function sources(draw: Draw, idOf: () => string): Words {
  const keys = draw.times(draw.pick([1, 1, 1, 2, 3]), () => key(draw));
  return ['STREAMS', keys, keys.map(idOf)];
}

/** Integers may differ by the time between two servers' runs, but only those that `isTime` picks by their path. */
function agree(ours: Reply, theirs: Reply, isTime: (path: string) => boolean, path = ''): boolean {
  if (ours.raw === theirs.raw || path.endsWith('/radix-tree-nodes')) return true;
  if (ours.type !== theirs.type || ours.items.length !== theirs.items.length) return false;
  if (ours.type === ':' && isTime(path)) {
    const [our, their] = [Number(ours.text), Number(theirs.text)];
    return Math.min(our, their) >= 0 && Math.abs(our - their) < CLOCK_SLACK_MS;
  }
  const label = (index: number) => {
    const name = theirs.items[index - 1]?.text ?? '';
    return index % 2 === 1 && /^[a-z][a-z-]+$/.test(name) ? name : index;
  };
  return (
    ours.items.length > 0 &&
    ours.items.every((item, index) => agree(item, theirs.items[index], isTime, `${path}/${label(index)}`))
  );
}

const isTimeInInfo = (path: string) =>
  /(-time|idle|inactive|consumers\/\d+\/pending\/\d+\/1|groups\/\d+\/pending\/\d+\/2)$/.test(path);

function timed(isTime: (path: string) => boolean): Check {
  return { agree: (ours, theirs) => agree(ours.reply, theirs.reply, isTime) };
}

/** The same reply, and the same stream and groups afterwards. */
function changing(args: Rule['args'], weight = 1, keyAt = 1, unfit?: Rule['unfit']): Rule {
  const check: Check = {
    after: (command) => [['XINFO', 'STREAM', command.at(keyAt) ?? '', 'FULL', 'COUNT', '30']],
    agree: (ours, theirs) =>
      ours.reply.raw === theirs.reply.raw && agree(ours.after[0], theirs.after[0], isTimeInInfo),
  };
  return { args, weight, check, unfit };
}

const follows = (command: Command, option: RegExp) =>
  command.filter((_, at) => option.test(command[at - 1] ?? ''));
const dependsOnMoment = (word: string | undefined) => Number(word) > 0 && Number(word) < LONG_IDLE_MS;
/** Redis's counters overflow into negative numbers, and ours stop. */
const nearsOverflow = (command: Command) =>
  follows(command, /^(ENTRIES(ADDED|READ)|RETRYCOUNT)$/i).some((word) => Number(word) > 2 ** 62);
const waits = (command: Command) => follows(command, /^BLOCK$/i).some((word) => /^\d{1,19}$/.test(word));

export const streams: Family = {
  XADD: changing(
    (draw) => [
      key(draw),
      draw.maybe('NOMKSTREAM', 0.1),
      draw.maybe(trim(draw), 0.1),
      risingId(draw),
      fields(draw),
    ],
    12,
    1,
    (command) => command.includes('*'),
  ),
  XTRIM: changing((draw) => [key(draw), trim(draw), draw.maybe(trim(draw), 0.05)]),
  XDEL: changing((draw) => [key(draw), draw.few(() => id(draw))], 1.5),
  XSETID: changing(
    (draw) => [
      key(draw),
      id(draw),
      draw.options(['ENTRIESADDED', draw.integer(-1, 40)], ['MAXDELETEDID', id(draw)]),
    ],
    0.7,
    1,
    nearsOverflow,
  ),
  XLEN: { weight: 0.3, args: key },
  XRANGE: (draw) => [key(draw), bound(draw, '-'), bound(draw, '+'), draw.options(['COUNT', draw.count()])],
  XREVRANGE: (draw) => [key(draw), bound(draw, '+'), bound(draw, '-'), draw.options(['COUNT', draw.count()])],
  XREAD: {
    args: (draw) => [
      draw.options(['COUNT', draw.count()]),
      draw.maybe(draw.pick(['NOACK', ['GROUP', 'g', 'ann'], ['BLOCK', draw.integer()]]), 0.1),
      sources(draw, () => (draw.chance(0.1) ? '$' : id(draw))),
    ],
    unfit: waits,
  },
  XREADGROUP: changing(
    (draw) => [
      draw.maybe(['GROUP', group(draw), consumer(draw)], 0.97),
      draw.maybe(['COUNT', draw.count()], 0.8),
      draw.maybe('NOACK', 0.15),
      sources(draw, () => (draw.chance(0.7) ? '>' : draw.pick(['0', id(draw)]))),
    ],
    4,
    -2,
    waits,
  ),
  'XGROUP CREATE': changing(
    (draw) => [
      key(draw),
      group(draw),
      draw.pick(['0', '$', id(draw)]),
      draw.options('MKSTREAM', 'MKSTREAM', ['ENTRIESREAD', draw.integer(-2, 20)]),
    ],
    2,
    2,
    nearsOverflow,
  ),
  'XGROUP SETID': changing(
    (draw) => [
      key(draw),
      group(draw),
      draw.pick(['0', '$', id(draw)]),
      draw.options(['ENTRIESREAD', draw.integer(-2, 20)]),
    ],
    0.7,
    2,
    nearsOverflow,
  ),
  'XGROUP DESTROY': changing((draw) => [key(draw), group(draw)], 0.2, 2),
  'XGROUP CREATECONSUMER': changing((draw) => [key(draw), group(draw), consumer(draw)], 0.4, 2),
  'XGROUP DELCONSUMER': changing((draw) => [key(draw), group(draw), consumer(draw)], 0.4, 2),
  XACK: changing((draw) => [key(draw), group(draw), draw.few(() => id(draw))]),
  XPENDING: {
    weight: 1.5,
    args: (draw) => [
      key(draw),
      group(draw),
      draw.maybe(
        [
          draw.maybe(['IDLE', idleTime(draw)]),
          bound(draw, '-'),
          bound(draw, '+'),
          draw.count(),
          draw.maybe(consumer(draw)),
        ],
        0.7,
      ),
    ],
    check: timed((path) => /^\/\d+\/2$/.test(path)),
    unfit: (command) => follows(command, /^IDLE$/i).some(dependsOnMoment),
  },
  XCLAIM: changing(
    (draw) => [
      [key(draw), group(draw), consumer(draw), idleTime(draw), draw.few(() => id(draw))],
      draw.options(
        'FORCE',
        'JUSTID',
        ['IDLE', draw.pick([-5, 2 * LONG_IDLE_MS])],
        ['TIME', draw.pick([-5, 0, LONG_AGO_MS, 9 * LONG_AGO_MS])],
        ['RETRYCOUNT', draw.integer()],
        ['LASTID', id(draw)],
      ),
    ],
    2,
    1,
    (command) => dependsOnMoment(command[4]) || nearsOverflow(command),
  ),
  XAUTOCLAIM: changing(
    (draw) => [
      key(draw),
      group(draw),
      consumer(draw),
      idleTime(draw),
      bound(draw, '-'),
      draw.options('JUSTID', ['COUNT', draw.count()]),
    ],
    1.5,
    1,
    // Redis sets memory aside for the whole count.
    (command) =>
      dependsOnMoment(command[4]) ||
      follows(command, /^COUNT$/i).some((word) => Number(word) > 1e6 && Number(word) < 2 ** 59),
  ),
  'XINFO STREAM': {
    args: (draw) => [key(draw), draw.maybe(['FULL', draw.maybe(['COUNT', draw.count()])])],
    check: timed(isTimeInInfo),
  },
  'XINFO GROUPS': key,
  'XINFO CONSUMERS': { args: (draw) => [key(draw), group(draw)], check: timed(isTimeInInfo) },
  COPY: changing((draw) => [key(draw), key(draw), 'REPLACE'], 0.3, 2),
  'OBJECT ENCODING': { weight: 0.1, args: key },
};
