/**
 * REDSTART_FUZZ_ROUNDS multiplies the rounds, REDSTART_FUZZ_SEED changes the first seed, and
 * REDSTART_FUZZ_SELF_CHECK=1 puts a second Redis in the engine's place.
 */
import { describe, expect, it } from 'vitest';
import { hasServer } from '../../support/real-servers.ts';
import type { Family } from './family.ts';
import { generate, PROFILES } from './generate.ts';
import { findScenarioDifference, generateScenario, parseTurns, type Cast } from './scenario.ts';
import { findDifference } from './sequence.ts';
import { useSides, type Sides } from './servers.ts';

const ROUNDS_FACTOR = Number(process.env.REDSTART_FUZZ_ROUNDS ?? 1);
const FIRST_SEED = Number(process.env.REDSTART_FUZZ_SEED ?? 1);

export const PROTOCOLS = [2, 3] as const;
export const FUZZ_TIMEOUT_MS = 60_000 * Math.max(1, ROUNDS_FACTOR);

/** A `describe` with both servers running, skipped where there is no Redis 7.2. */
export function describeAgainstRedis(name: string, body: (sides: Sides) => void) {
  describe.skipIf(!hasServer('Redis 7.2'))(`${name}, against Redis 7.2`, () => {
    body(useSides());
  });
}

/** Runs `round` with one seed after another, and fails on the first that reports a difference. */
export async function expectNoDifference(
  rounds: number,
  round: (seed: number) => Promise<string | undefined>,
) {
  for (let seed = FIRST_SEED; seed < FIRST_SEED + rounds * ROUNDS_FACTOR; seed++) {
    const report = await round(seed).catch((cause: unknown) => {
      throw new Error(`The round with REDSTART_FUZZ_SEED=${seed} did not finish`, { cause });
    });
    if (report) throw new Error(`With REDSTART_FUZZ_SEED=${seed}:\n${report}`);
  }
}

/** Tests a family at every size, in both protocols. */
export function describeFamily(name: string, family: Family) {
  describeAgainstRedis(name, (sides) => {
    for (const [title, profile] of Object.entries(PROFILES)) {
      it.each(PROTOCOLS)(`agrees on ${title} in RESP%i`, { timeout: FUZZ_TIMEOUT_MS }, (protocol) =>
        expectNoDifference(profile.rounds, (seed) =>
          findDifference(sides, generate(family, profile, seed * 2 + protocol, protocol)),
        ),
      );
    }
  });
}

/** Tests random turns of several connections, and then scripts in the form that `parseTurns` reads. */
export function describeCast(name: string, cast: Cast, scripts: Record<string, string> = {}) {
  describeAgainstRedis(name, (sides) => {
    it.each(PROTOCOLS)('agrees on random turns in RESP%i', { timeout: FUZZ_TIMEOUT_MS }, (protocol) =>
      expectNoDifference(8, (seed) =>
        findScenarioDifference(sides, generateScenario(cast, seed * 2 + protocol, protocol), cast.normalize),
      ),
    );
    for (const [title, script] of Object.entries(scripts)) {
      it.each(PROTOCOLS)(`agrees on ${title} in RESP%i`, async (protocol) => {
        const scenario = { protocol, config: cast.config ?? {}, steps: parseTurns(script) };
        expect(await findScenarioDifference(sides, scenario, cast.normalize)).toBeUndefined();
      });
    }
  });
}
