import type { Family } from '../harness/family.ts';
import type { Cast } from '../harness/scenario.ts';
import { keyMovers, sharedKey } from './writers.ts';

const data: Family = {
  ...keyMovers,
  GET: sharedKey,
  INCR: sharedKey,
  RPUSH: (draw) => [sharedKey(draw), draw.member()],
  LPOP: (draw) => [sharedKey(draw), draw.maybe(draw.count())],
  ZADD: (draw) => [sharedKey(draw), draw.between(0, 1), 'm'],
  HGETALL: { weight: 0.3, args: sharedKey },
};

const transactor: Family = {
  ...data,
  MULTI: { weight: 4, args: () => [] },
  EXEC: { weight: 5, args: () => [] },
  DISCARD: { weight: 0.5, args: () => [] },
  WATCH: { weight: 4, args: (draw) => draw.few(() => sharedKey(draw)) },
  UNWATCH: { weight: 0.5, args: () => [] },
  RESET: { weight: 0.2, args: () => [] },
  PING: { weight: 0.3, args: (draw) => draw.maybe('hello') },
  NOSUCHCOMMAND: { weight: 0.2, args: (draw) => draw.few(() => draw.member()) },
};

export const transactions: Cast = { roles: [transactor, transactor, data] };
