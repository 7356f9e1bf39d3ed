import { it } from 'vitest';
import { everyBasicCommand } from './families/index.ts';
import { sameBytes } from './harness/checks.ts';
import type { Step } from './harness/family.ts';
import { generate, PROFILES } from './harness/generate.ts';
import { findDifference } from './harness/sequence.ts';
import { describeAgainstRedis, expectNoDifference, FUZZ_TIMEOUT_MS } from './harness/suite.ts';

const LISTS_OTHER_KEYS = /^(KEYS|SCAN|SUNION|SINTER|SDIFF)/i;

/** Runs a step on a key whose time has passed. Inside a transaction, no background sweep gets there first. */
function onExpiredKey(step: Step, seed: number, hearsEvents: boolean): Step {
  const { command, check } = step;
  const keys = command.filter((word) => /^[a-z]+:\d$/.test(word));
  // A reply that needs a check is exact only when the command finds nothing.
  const key = check ? keys.find((word) => word === command[1]) : keys[seed % keys.length];
  if (key === undefined || (check && LISTS_OTHER_KEYS.test(command[0]))) return step;
  // When an empty result lands on an expired key, Redis announces `del` and the engine `expired`.
  if (hearsEvents && /STORE$/i.test(command[0]) && key === command[1]) return step;
  return {
    command,
    check: {
      before: () => [['MULTI'], ['SET', key, 'old', 'PXAT', '1']],
      after: () => [['DBSIZE'], ['EXISTS', key], ['EXEC']],
      agree: (ours, theirs) => sameBytes(ours, theirs) && ours.after[2].raw === theirs.after[2].raw,
    },
  };
}

describeAgainstRedis('keys that have expired and are still stored', (sides) => {
  it('look the same to every command', { timeout: FUZZ_TIMEOUT_MS }, () =>
    expectNoDifference(30, (seed) => {
      const sequence = generate(everyBasicCommand, PROFILES['small values'], seed, 2);
      const hearsEvents = 'notify-keyspace-events' in sequence.config;
      const steps = sequence.steps.map((step, index) =>
        index % 3 === 0 ? onExpiredKey(step, seed, hearsEvents) : step,
      );
      return findDifference(sides, { ...sequence, steps });
    }),
  );
});
