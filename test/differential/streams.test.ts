import { it } from 'vitest';
import { keyMovers, sharedKey } from './casts/writers.ts';
import { Draw } from './harness/draw.ts';
import type { Family, Rule, Step } from './harness/family.ts';
import { generate, stepsOf, type Profile } from './harness/generate.ts';
import { parseTurns } from './harness/scenario.ts';
import { findDifference } from './harness/sequence.ts';
import {
  describeAgainstRedis,
  describeCast,
  describeFamily,
  expectNoDifference,
  FUZZ_TIMEOUT_MS,
  PROTOCOLS,
} from './harness/suite.ts';
import { streams } from './streams-family.ts';

describeFamily('streams', streams);

const smallNodes: Profile = {
  rounds: 10,
  steps: 300,
  settle: (draw) => ({
    scale: {
      elements: 8,
      elementBytes: draw.pick([64, 126, 254, 4096, 16_378]),
      longShare: draw.pick([0, 0.1]),
    },
    config: {
      'stream-node-max-entries': String(draw.pick([0, 1, 2, 3, 5])),
      'stream-node-max-bytes': String(draw.pick([0, 1, draw.between(60, 600), 20_000])),
    },
  }),
};

describeAgainstRedis('stream nodes', (sides) => {
  it.each(PROTOCOLS)('agrees on small nodes in RESP%i', { timeout: FUZZ_TIMEOUT_MS }, (protocol) =>
    expectNoDifference(smallNodes.rounds, (seed) =>
      findDifference(sides, generate(streams, smallNodes, seed * 2 + protocol, protocol)),
    ),
  );

  it('ends each node at the same entry', { timeout: FUZZ_TIMEOUT_MS }, () =>
    expectNoDifference(12, (seed) => {
      const draw = new Draw(seed, {
        elements: 8,
        elementBytes: [64, 126, 4096, 16_378][seed % 4],
        longShare: 0.02,
      });
      let ms = draw.pick([0n, 2n ** 53n - 500n, 2n ** 63n]);
      const steps = draw.times(1500, (): Step => {
        ms += BigInt(draw.pick([1, 1, 1, 100, 5000, 2 ** 24, 2 ** 33]));
        const id = `${ms}-${draw.pick([0n, 0n, 200n, 2n ** 40n, 2n ** 64n - 1n])}`;
        return { command: ['XADD', 's', id, draw.pick(['a', 'a', 'a', '-7']), draw.value()] };
      });
      // With a length that only the first node can reach, each reply is that node's count.
      for (let length = 1500; length >= 0; length -= 3)
        steps.push({ command: ['XTRIM', 's', 'MAXLEN', '~', `${length}`] });
      const config = {
        'stream-node-max-entries': '0',
        'stream-node-max-bytes': `${draw.pick([300, 4096, 30_000])}`,
      };
      return findDifference(sides, { protocol: 2, config, steps });
    }),
  );

  it('finds the same keys in each command', { timeout: FUZZ_TIMEOUT_MS }, () =>
    expectNoDifference(3, (seed) => {
      const draw = new Draw(seed);
      const drawStep = stepsOf(streams);
      const steps = draw.times(400, () => ({
        command: ['COMMAND', 'GETKEYSANDFLAGS', ...drawStep(draw, []).command],
      }));
      return findDifference(sides, { protocol: 2, config: {}, steps });
    }),
  );
});

/** A wait that ends by itself would race with the other connections. */
function reading(prefix: (draw: Draw) => string[], ids: string[]): Rule {
  return {
    weight: 2,
    args(draw) {
      const keys = draw.times(draw.pick([1, 1, 2]), () => sharedKey(draw));
      return [
        prefix(draw),
        draw.maybe(['COUNT', 1]),
        'BLOCK',
        0,
        'STREAMS',
        keys,
        keys.map(() => draw.pick(ids)),
      ];
    },
    unfit: (command) => command.some((word, at) => /^BLOCK$/i.test(word) && command[at + 1] !== '0'),
  };
}

const transaction: Family = { MULTI: { weight: 0.5, args: () => [] }, EXEC: { weight: 1.5, args: () => [] } };

const reader: Family = {
  ...transaction,
  XREAD: reading(() => [], ['$', '$', '1-2']),
  XREADGROUP: reading((draw) => ['GROUP', 'g', draw.pick(['ann', 'bob'])], ['>', '>', '>', '0']),
};

const producer: Family = {
  ...transaction,
  DEL: { weight: 0.5, args: sharedKey },
  SET: keyMovers.SET,
  RENAME: keyMovers.RENAME,
  EXPIREAT: keyMovers.EXPIREAT,
  XADD: { weight: 5, args: (draw) => [sharedKey(draw), '1-*', 'n', draw.between(0, 9)] },
  XDEL: (draw) => [sharedKey(draw), `1-${draw.between(0, 4)}`],
  'XGROUP CREATE': { weight: 3, args: (draw) => [sharedKey(draw), 'g', '$', 'MKSTREAM'] },
  'XGROUP SETID': { weight: 0.4, args: (draw) => [sharedKey(draw), 'g', 0] },
  'XGROUP DESTROY': { weight: 0.4, args: (draw) => [sharedKey(draw), 'g'] },
  'XGROUP DELCONSUMER': { weight: 0.4, args: (draw) => [sharedKey(draw), 'g', 'ann'] },
  'XINFO GROUPS': sharedKey,
};

const GROUP = '0: XGROUP CREATE a g $ MKSTREAM';
const WAIT = 'XREADGROUP GROUP g ann BLOCK 0 STREAMS a >';
const watching = (command: string) => `1: WATCH a; 0: ${command}; 1: MULTI; 1: PING; 1: EXEC`;

describeCast(
  'blocking stream reads',
  {
    roles: [producer, producer, reader, reader, reader, { PING: () => [] }],
    opening: parseTurns('5: PSUBSCRIBE __keyspace*'),
    config: { 'notify-keyspace-events': 'KAn' },
  },
  {
    'one entry for every reader and one consumer': `${GROUP}; 1: ${WAIT}; 2: ${WAIT}; 3: XREAD BLOCK 0 STREAMS a $
      4: XREAD BLOCK 0 STREAMS b a 0 0; 0: XADD a 1 f v; 0: XADD a 2 f v`,
    'an id that is not reached yet': '1: XREAD BLOCK 0 STREAMS a 5; 0: XADD a 5 f v; 0: XADD a 6 f v',
    'a reader whose key is replaced':
      '0: XADD a 5 f v; 1: XREAD BLOCK 0 STREAMS a $; 0: SET a 1; 0: DEL a; 0: XADD a 4 f v; 0: XADD a 6 f v',
    'a consumer whose key goes': `${GROUP}; 1: ${WAIT}; 0: DEL a; ${GROUP}; 1: ${WAIT}; 0: FLUSHALL; ${GROUP}; 1: ${WAIT}; 0: SWAPDB 0 1; ${GROUP}; 1: ${WAIT}; 0: SET a 1`,
    'a consumer whose group goes': `${GROUP}; 1: ${WAIT}; 0: XGROUP DESTROY a g`,
    'an entry that a transaction takes back': `${GROUP}; 1: ${WAIT}; 0: MULTI; 0: XADD a 1 f v; 0: XDEL a 1; 0: EXEC; 0: XADD a 2 f v`,
    'CLIENT UNBLOCK': `${GROUP}; 1: ${WAIT}; 2: XREAD BLOCK 0 STREAMS a $; 0: CLIENT UNBLOCK @1 ERROR; 0: CLIENT UNBLOCK @2`,
    'waiting in a script': `${GROUP}; 0: EVAL return(redis.call(unpack(ARGV))) 0 ${WAIT}; 0: EVAL return(redis.call(unpack(ARGV))) 0 XREAD BLOCK 0 STREAMS a $`,
    'what trips WATCH': [
      'XGROUP CREATE a g $ MKSTREAM',
      'XGROUP CREATE a h $',
      'XADD a 1 f v',
      'XADD a 2 f v',
      'XREADGROUP GROUP g ann STREAMS a >',
      'XCLAIM a g bob 0 1',
      'XAUTOCLAIM a g bob 0 0',
      'XACK a g 1',
      'XSETID a 9',
      'XGROUP SETID a g 0',
      'XGROUP DELCONSUMER a g bob',
      'XGROUP DESTROY a g',
      'XDEL a 1',
      'XTRIM a MAXLEN 5',
      'XTRIM a MAXLEN 0',
    ]
      .map(watching)
      .join('; '),
  },
);
