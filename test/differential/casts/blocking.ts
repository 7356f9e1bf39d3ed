import type { Draw, Words } from '../harness/draw.ts';
import type { Family, Rule } from '../harness/family.ts';
import { parseTurns, type Cast } from '../harness/scenario.ts';
import { keyMovers, sharedKey } from './writers.ts';

const keys = (draw: Draw) => draw.few(() => sharedKey(draw));
const end = (draw: Draw) => draw.pick(['LEFT', 'RIGHT']);
const count = (draw: Draw) => draw.maybe(['COUNT', draw.count()]);

function timeout(draw: Draw): string {
  if (draw.chance(0.9)) return draw.pick(['0', '0', '1000', '1000.5']);
  return draw.pick([
    '-1',
    '-0.0001',
    '-0',
    '0x1000',
    '1e3',
    'inf',
    'nan',
    '1e30',
    '9223372036854775',
    'abc',
    '',
    ' 0',
  ]);
}

function counted(draw: Draw): Words {
  const names = keys(draw);
  return [names.length, names];
}

/** A wait that ends by itself would race with the other connections. */
function waiting(args: Rule['args'], timeoutAt: 1 | -1): Rule {
  return {
    args,
    unfit: (command) => Number(command.at(timeoutAt)) > 0 && Number(command.at(timeoutAt)) < 1000,
  };
}

const transaction: Family = { MULTI: { weight: 0.7, args: () => [] }, EXEC: { weight: 2, args: () => [] } };

const waiter: Family = {
  ...transaction,
  BLPOP: waiting((draw) => [keys(draw), timeout(draw)], -1),
  BRPOP: waiting((draw) => [keys(draw), timeout(draw)], -1),
  BLMOVE: waiting((draw) => [sharedKey(draw), sharedKey(draw), end(draw), end(draw), timeout(draw)], -1),
  BRPOPLPUSH: waiting((draw) => [sharedKey(draw), sharedKey(draw), timeout(draw)], -1),
  BLMPOP: waiting((draw) => [timeout(draw), counted(draw), end(draw), count(draw)], 1),
  BZPOPMIN: waiting((draw) => [keys(draw), timeout(draw)], -1),
  BZPOPMAX: waiting((draw) => [keys(draw), timeout(draw)], -1),
  BZMPOP: waiting((draw) => [timeout(draw), counted(draw), draw.pick(['MIN', 'MAX']), count(draw)], 1),
  SELECT: keyMovers.SELECT,
};

const producer: Family = {
  ...keyMovers,
  ...transaction,
  // It wakes the waiters of several keys in the order of a hash table, so a script covers it.
  SWAPDB: { weight: 0, args: () => [] },
  RPUSH: { weight: 4, args: (draw) => [sharedKey(draw), draw.few(() => draw.member())] },
  LMOVE: (draw) => [sharedKey(draw), sharedKey(draw), end(draw), end(draw)],
  ZADD: { weight: 2, args: (draw) => [sharedKey(draw), draw.few(() => [draw.score(), draw.member()])] },
  'CLIENT UNBLOCK': {
    args: (draw) => [`@${draw.between(0, 4)}`, draw.options('TIMEOUT', 'ERROR')],
    unfit: ([, , id]) => /^\d{1,6}$/.test(id),
  },
};

const listener: Family = { PING: () => [] };

export const blocking: Cast = {
  roles: [producer, producer, waiter, waiter, waiter, listener],
  opening: parseTurns('5: PSUBSCRIBE __keyspace*'),
  config: { 'notify-keyspace-events': 'KAmn' },
};
