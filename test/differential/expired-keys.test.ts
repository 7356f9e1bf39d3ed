import { it } from 'vitest';
import { everyBasicCommand } from './families/index.ts';
import { generate, PROFILES } from './harness/generate.ts';
import { findDifference } from './harness/sequence.ts';
import { describeAgainstRedis, expectNoDifference, FUZZ_TIMEOUT_MS } from './harness/suite.ts';

// These two remove whichever expired keys they happen to pass.
const { SCAN: _scan, RANDOMKEY: _randomKey, ...commands } = everyBasicCommand;

describeAgainstRedis(
  'keys that have expired and are still stored',
  (sides) => {
    it('look the same to every command', { timeout: FUZZ_TIMEOUT_MS }, () =>
      expectNoDifference(30, (seed) => {
        const sequence = generate(commands, PROFILES['small values'], seed, 2);
        const steps = sequence.steps.flatMap((step, index) => {
          const keys = step.command.filter((word) => /^[a-z]+:\d$/.test(word));
          if (keys.length === 0 || index % 3 !== 0) return [step];
          return [
            { command: ['SET', keys[seed % keys.length], 'old', 'PXAT', '1'] },
            step,
            { command: ['DBSIZE'] },
          ];
        });
        return findDifference(sides, { ...sequence, steps });
      }),
    );
  },
  { lazyExpiry: true },
);
