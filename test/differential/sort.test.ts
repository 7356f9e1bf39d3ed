import { it } from 'vitest';
import { keyOf, sameBytes, SCRATCH_KEY } from './harness/checks.ts';
import { flatten, type Draw } from './harness/draw.ts';
import type { Check, Command, Rule, Step } from './harness/family.ts';
import { findDifference } from './harness/sequence.ts';
import { describeAgainstRedis, describeFamily, expectNoDifference } from './harness/suite.ts';

const PATTERNS = [
  'w:*',
  'w:*',
  'h:*->f',
  'h:*->',
  '*',
  'w:**',
  'string:*',
  'list:*',
  '#',
  'nosort',
  'h:*->\0f',
];

function options(draw: Draw) {
  return [
    draw.maybe('ALPHA', 0.4),
    draw.options('ASC', 'DESC', ['LIMIT', draw.index(), draw.count()], ['BY', draw.pick(PATTERNS)]),
    draw.options(['GET', draw.pick(PATTERNS)], ['GET', '#'], ['STORE', draw.key('list')]),
  ];
}

const has = (command: Command, pattern: RegExp) => command.slice(1).some((word) => pattern.test(word));

/** Redis leaves open the order of a table, which shows in ties under BY and in the events for missing keys. */
function isLeftOpen(command: Command, earlier: Step[]): boolean {
  const isByLabel = has(command, /^by$/i) && has(command, /^alpha$/i);
  const isList =
    command[1]?.startsWith('list:') &&
    !earlier.some(({ command: [name, key] }) => /^[SZ]ADD$/.test(name) && key === command[1]);
  if (isList) return isByLabel && has(command, /^limit$/i);
  return has(command, /^by$/i);
}

/** The difference in ALPHA that `check` allows would show in the order of GET's events too. */
function fetchesPastZeroByte(command: Command, earlier: Step[]): boolean {
  const fills = earlier.map((step) => step.command).filter(([name]) => /^(RPUSH|SADD|ZADD)$/.test(name));
  return (
    has(command, /^alpha$/i) && has(command, /^get$/i) && fills.some((fill) => fill.join('').includes('\0'))
  );
}

const check: Check = {
  before: (command) => [
    ['SORT_RO', keyOf(command), 'BY', 'nosort'],
    // Reading a float clears C's `errno`. Left over from an earlier command, it makes Redis 7.2 refuse good numbers.
    ['ZADD', SCRATCH_KEY, 'XX', '1', 'm'],
  ],
  agree(ours, theirs) {
    // In a reply, though not when it stores, Redis's ALPHA ignores whatever follows a zero byte.
    const collates = has(theirs.command, /^alpha$/i) && theirs.reply.type === '*';
    if (!collates || !theirs.before[0].raw.includes('\0')) return sameBytes(ours, theirs);
    return ours.reply.items.length === theirs.reply.items.length;
  },
};

const rule: Rule = {
  check,
  weight: 3,
  args: (draw) => [draw.key(draw.pick(['list', 'list', 'set', 'zset'])), options(draw)],
  unfit: (command, earlier) => isLeftOpen(command, earlier) || fetchesPastZeroByte(command, earlier),
};

describeFamily('SORT', {
  SORT: rule,
  SORT_RO: { ...rule, weight: 1 },
  MSET: (draw) => draw.many(() => [`w:${draw.member()}`, draw.chance(0.9) ? draw.score() : draw.value()]),
  HSET: (draw) => [`h:${draw.member()}`, 'f', draw.float()],
  'COMMAND GETKEYSANDFLAGS SORT': {
    weight: 0.3,
    args: rule.args,
    // Redis takes a destination with an option's name for that option, and so names a key that SORT does not write.
    unfit: (command) => / store (by|get|limit|store) /i.test(command.join(' ')),
  },
});

describeAgainstRedis('SORT BY', (sides) => {
  const script = "return redis.call('SORT', unpack(ARGV))";

  it('orders sets and sorted sets as Redis does wherever Redis promises an order', () =>
    expectNoDifference(2, (seed) => {
      const members = Array.from(
        { length: seed % 2 === 0 ? 20 : 300 },
        (_, index) => `m${(index * 37) % 1000}`,
      );
      const calls = [[], ['DESC'], ['LIMIT', 3, 5], ['DESC', 'LIMIT', 15, 9]].flatMap((rest) => [
        ['SORT', 'set', 'BY', 'w:*', 'GET', '#', 'GET', 'w:*', rest],
        ['SORT', 'zset', 'BY', 'w:*', rest],
        ['SORT', 'zset', 'BY', 'nosort', rest],
        ['SORT', 'set', 'BY', 'nosort', rest, 'STORE', 'stored'],
        ['LRANGE', 'stored', 0, -1],
        ['EVAL', script, 0, 'set', 'BY', 'nosort', rest],
      ]);
      const commands = [
        ['SADD', 'set', members],
        ['ZADD', 'zset', members.map((member, index) => [index % 11, member])],
        ['MSET', members.slice(5).map((member, index) => [`w:${member}`, (index % 7) - 3])],
        ...calls,
      ];
      return findDifference(sides, {
        protocol: 2,
        config: {},
        steps: commands.map((words) => ({ command: flatten(words) })),
      });
    }));

  it.each(['~list', '~* ', '%R~*', '%W~* %R~list', '~list (+sort ~*)', '~list (+get ~*)'])(
    'lets a user with %s use patterns if Redis does',
    (keys) =>
      expectNoDifference(1, () => {
        const rules = keys.match(/\(.*\)|\S+/g)!;
        const commands = [
          ['RPUSH', 'list', '2', '1'],
          ['ACL', 'SETUSER', 'sorter', 'reset', 'on', 'nopass', '+@all', ...rules],
          ['AUTH', 'sorter', 'any'],
          ...['', 'BY nosort', 'BY w:*', 'GET #', 'GET w:*', 'STORE list STORE other'].flatMap((words) => [
            `SORT list ${words}`.trim().split(' '),
            `SORT_RO list ${words}`.trim().split(' '),
          ]),
        ];
        return findDifference(sides, {
          protocol: 2,
          config: {},
          steps: commands.map((command) => ({ command })),
        });
      }),
  );
});
