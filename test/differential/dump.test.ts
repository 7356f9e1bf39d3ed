import { expect, it } from 'vitest';
import { SMALL_SPECIMENS } from '../persistence/specimens.ts';
import { bytesOf, withChecksum } from '../persistence/support.ts';
import { OLD_VALUES } from '../persistence/values.ts';
import type { Draw, Words } from './harness/draw.ts';
import type { Check, Command } from './harness/family.ts';
import { findDifference } from './harness/sequence.ts';
import { onBoth, withFreshState } from './harness/servers.ts';
import { describeAgainstRedis, describeFamily } from './harness/suite.ts';

const seal = (value: string, version = '\x0a\0') => withChecksum(bytesOf(value + version)).toString('latin1');

const SOUND = [
  // Redis calls these lists quicklists however short they are, and the engine goes by their size alone.
  ...OLD_VALUES.filter(([, , [reader]]) => reader !== 'LRANGE').map(([, value]) => value),
  '\x00\x05hello',
  '\x00\xc1\x39\x30',
  '\x00\x01atrailing bytes',
  '\x01\x02\x01a\xc0\x07',
  '\x02\x02\xc0\x09\x012',
  '\x04\x01\x01f\x01v',
  `\x05\x01\x01m${'\0'.repeat(6)}\xf8\x3f`,
].map((value) => seal(value));
const UNSOUND = [
  ...['\x02\x00', '\x04\x00', '\x02\x02\x01a\x01a', '\x08\x00', '\x00\x3fshort'].map((value) => seal(value)),
  seal('\x00\x01a', '\x63\0'),
  `${SOUND[0].slice(0, -1)}?`,
  '',
];

function restoreArguments(draw: Draw): Words {
  const [ttl, ...unit] = draw.pick([
    ['0'],
    ['0'],
    ['0', 'ABSTTL'],
    ['5', 'ABSTTL'],
    ['4102444800000', 'ABSTTL'],
    ['-1'],
  ]);
  return [
    draw.key(),
    ttl,
    draw.pick(draw.chance(0.85) ? SOUND : UNSOUND),
    unit,
    draw.maybe('REPLACE', 0.7),
    draw.maybe(['IDLETIME', draw.integer(-1, 1000)], 0.2),
    draw.maybe(['FREQ', draw.pick(['-1', '0', '255', '256'])], 0.2),
  ];
}

/** A relative time would depend on the moment, and one past 64 bits wraps around in Redis. */
const unfit = ([, , ttl, , ...options]: Command) =>
  Number(ttl) > 0 && !options.some((word) => /^absttl$/i.test(word));

/** The bytes are of different versions, so only the kind of reply is compared. */
const sameKind: Check = {
  agree: ({ reply: ours }, { reply: theirs }) =>
    ours.raw === theirs.raw || [ours, theirs].every(({ type, text }) => type === '$' && text !== null),
};

describeFamily('DUMP and RESTORE', {
  DUMP: { args: (draw) => [draw.key()], check: sameKind },
  RESTORE: { args: restoreArguments, weight: 3, unfit },
  'RESTORE-ASKING': { args: restoreArguments, unfit },
});

describeAgainstRedis('DUMP and RESTORE', (sides) => {
  it('gives a restored value the same encoding and the same use', async () => {
    const { control } = sides.theirs;
    await control.value('FLUSHALL');
    await control.pipeline(SMALL_SPECIMENS);
    const commands: Command[] = [];
    for (const key of (await control.value('KEYS', '*')) as string[]) {
      const payload = (await control.value('DUMP', key)) as string;
      commands.push(['RESTORE', key, '0', payload, 'FREQ', '200'], ['OBJECT', 'FREQ', key]);
    }
    const config = {
      'maxmemory-policy': 'allkeys-lfu',
      'lfu-decay-time': '0',
      'notify-keyspace-events': 'KEAmn',
    };
    const steps = commands.map((command) => ({ command }));
    expect(await findDifference(sides, { protocol: 2, config, steps })).toBeUndefined();
  });

  it.each([
    'key 0 5',
    'key 0 5 COPY AUTH keys',
    ' 0 5 REPLACE KEYS a b',
    ' 0 5 AUTH2 keys keys KEYS a keys b',
  ])("finds MIGRATE's keys in '%s'", async (words) => {
    const [ours, theirs] = await onBoth(sides, (side) =>
      withFreshState(side, {}, () =>
        side.control.value('COMMAND', 'GETKEYS', 'MIGRATE', 'localhost', 1, ...words.split(' ')),
      ),
    );
    expect(ours).toEqual(theirs);
  });
});
