import { it } from 'vitest';
import { transactions } from './casts/transactions.ts';
import { everyBasicCommand } from './families/index.ts';
import { generate, PROFILES } from './harness/generate.ts';
import { findDifference } from './harness/sequence.ts';
import { describeAgainstRedis, describeCast, expectNoDifference, FUZZ_TIMEOUT_MS } from './harness/suite.ts';

describeCast('transactions', transactions, {
  'an error while queueing': '0: MULTI; 0: SET a 1; 0: GET; 0: EXEC; 0: EXISTS a',
  'an error while running': '0: SET a x; 0: MULTI; 0: INCR a; 0: SET b 1; 0: EXEC',
  'commands that are refused inside MULTI': '0: MULTI; 0: MULTI; 0: WATCH a; 0: SET a 1; 0: EXEC',
  'a watched key that the watcher itself changes': '0: WATCH a; 0: SET a 1; 0: MULTI; 0: PING; 0: EXEC',
  'a watched key that comes and goes': '0: WATCH a; 1: SET a 1; 1: DEL a; 0: MULTI; 0: PING; 0: EXEC',
  'a flush with the watched key absent': '0: WATCH a; 1: SET b 1; 1: FLUSHALL; 0: MULTI; 0: PING; 0: EXEC',
  'a swap that brings the watched key':
    '0: WATCH a; 1: SELECT 1; 1: SET a 1; 1: SWAPDB 0 1; 0: MULTI; 0: GET a; 0: EXEC',
  'a watch that outlives SELECT': '0: WATCH a; 0: SELECT 1; 1: SET a 1; 0: MULTI; 0: PING; 0: EXEC',
  'a watched key that had already expired':
    '1: SET a 1 PXAT 1; 0: WATCH a; 1: DEL a; 0: MULTI; 0: PING; 0: EXEC',
  'a change of protocol': '0: MULTI; 0: GET a; 0: HELLO 3; 0: GET a; 0: HELLO 2; 0: GET a; 0: EXEC',
});

describeAgainstRedis('WATCH', (sides) => {
  it('is tripped by the same commands', { timeout: FUZZ_TIMEOUT_MS }, () =>
    expectNoDifference(12, (seed) => {
      const sequence = generate(everyBasicCommand, PROFILES['small values'], seed, 2);
      const steps = sequence.steps.flatMap((step) => [
        { command: ['WATCH', step.command[1 + (seed % 2)] ?? ''] },
        step,
        { command: ['MULTI'] },
        { command: ['EXEC'] },
      ]);
      return findDifference(sides, { ...sequence, steps });
    }),
  );
});
