import { expect, it, vi } from 'vitest';
import { plain } from '../support/resp-client.ts';
import { blocking } from './casts/blocking.ts';
import { withFreshState } from './harness/servers.ts';
import { describeAgainstRedis, describeCast } from './harness/suite.ts';

describeCast('blocking commands', blocking, {
  'the order of service':
    '1: BLPOP a 0; 2: BRPOP a 0; 3: BLPOP a 0; 0: RPUSH a x y; 1: BLPOP a 0; 0: RPUSH a z',
  'waiters of two types on one key': '1: BZPOPMIN a 0; 2: BLPOP a 0; 0: RPUSH a x; 0: ZADD a 1 m',
  'a chain of moves': '1: BLMOVE a b LEFT RIGHT 0; 2: BRPOPLPUSH b c 0; 3: BLPOP c 0; 0: RPUSH a x',
  'a circle of moves': '1: BRPOPLPUSH a b 0; 2: BRPOPLPUSH b a 0; 0: RPUSH a x',
  'a destination of the wrong type': '1: BRPOPLPUSH a b 0; 2: BLPOP a 0; 0: SET b 1; 0: RPUSH a x',
  'a push that a transaction takes back':
    '1: BLPOP a 0; 0: MULTI; 0: RPUSH a x; 0: DEL a; 0: EXEC; 0: RPUSH a y',
  'two keys filled by one transaction': '1: BLPOP a b 0; 0: MULTI; 0: RPUSH b x; 0: RPUSH a y; 0: EXEC',
  'waiting inside a transaction': `
    0: MULTI; 0: BLPOP a 0; 0: BRPOPLPUSH a b 0; 0: BLMOVE a b LEFT LEFT 0; 0: BLMPOP 0 1 a LEFT
    0: BZPOPMIN a 0; 0: BZMPOP 0 1 a MIN; 0: EXEC`,
  'CLIENT UNBLOCK':
    '1: BLPOP a 0; 2: BLMOVE a b LEFT LEFT 0; 0: CLIENT UNBLOCK @1 ERROR; 0: CLIENT UNBLOCK @2; 0: RPUSH a x',
  'a key that a union makes': '1: BZPOPMIN a 0; 0: ZADD b 1 x 2 y; 0: ZUNIONSTORE a 1 b',
  'a key that RENAME brings': '1: BLPOP a 0; 0: RPUSH b x y; 0: RENAME b a',
  'a key that MOVE brings': '1: BZPOPMAX a 0; 0: SELECT 1; 0: ZADD a 1 x 2 y; 0: MOVE a 0',
  'a key that SWAPDB brings':
    '1: BLPOP a 0; 2: SELECT 1; 2: BLPOP b 0; 0: RPUSH b x; 0: SELECT 1; 0: RPUSH a y; 0: SWAPDB 0 1',
  'a waiter that outlasts a flush': '1: BLPOP a 0; 0: FLUSHALL; 0: RPUSH a x',
  'a served move that trips WATCH':
    '1: BRPOPLPUSH a b 0; 2: WATCH b; 0: RPUSH a x; 2: MULTI; 2: PING; 2: EXEC',
});

describeAgainstRedis('a result stored over a key of another type', (sides) => {
  it('wakes a waiter, which Redis 7.2 leaves blocked', () =>
    withFreshState(sides.ours, {}, async (connect) => {
      const [waiter, writer] = [await connect(2), await connect(2)];
      waiter.send('BZPOPMIN', 'a', 0);
      await vi.waitFor(async () =>
        expect(await writer.value('INFO', 'clients')).toContain('blocked_clients:1'),
      );
      await writer.pipeline([
        ['RPUSH', 'a', 'x'],
        ['ZADD', 'b', 1, 'm'],
        ['ZUNIONSTORE', 'a', 1, 'b'],
      ]);
      expect(plain(await waiter.read())).toEqual(['a', 'm', '1']);
    }));
});
