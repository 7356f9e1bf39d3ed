// Random histories, checked against models that keep every take and share no arithmetic with the scripts.

import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { Decision, Limiter } from '../../src/index.ts';
import type { ManualClock } from '../../src/testing/index.ts';
import { describeBackends } from '../support/backends.ts';

interface Rule {
  limit: number;
  per: number;
  burst?: number;
}

interface Take {
  at: number;
  cost: number;
  decision?: Decision;
}

const total = (takes: Take[]) => takes.reduce((sum, { cost }) => sum + cost, 0);

/** How much room one rule has at a time, given the takes that were allowed. */
const ROOM = {
  sliding: ({ limit, per }: Rule, takes: Take[], time: number) =>
    limit - total(takes.filter(({ at }) => at > time - per)),
  fixed({ limit, per }: Rule, takes: Take[], time: number) {
    let opened = -Infinity;
    for (const { at } of takes) if (at >= opened + per) opened = at;
    return time >= opened + per ? limit : limit - total(takes.filter(({ at }) => at >= opened));
  },
  /** From any moment on, no more than the burst and what has been refilled since. */
  bucket: ({ limit, per, burst = limit }: Rule, takes: Take[], time: number) =>
    Math.min(
      burst,
      ...takes.map(
        ({ at }, index) => burst + Math.floor(((time - at) * limit) / per) - total(takes.slice(index)),
      ),
    ),
};

const step = fc.record({
  action: fc.constantFrom(
    'take',
    'take',
    'take',
    'take',
    'take',
    'take',
    'peek',
    'refund',
    'refund',
    'reset',
  ),
  pick: fc.nat(),
  pauseMs: fc.oneof(fc.constant(0), fc.nat(12), fc.nat(400)),
});
const steps = fc.array(step, { minLength: 20, maxLength: 50 });
type Step = typeof step extends fc.Arbitrary<infer Value> ? Value : never;

function rules(smallest: number, largest: number, withBurst: boolean) {
  const amount = fc.integer({ min: smallest, max: largest });
  const rule = fc.record({
    limit: amount,
    per: fc.integer({ min: 1, max: 1500 }),
    burst: withBurst ? amount : fc.constant(undefined),
  });
  return fc.array(rule, { minLength: 1, maxLength: 3 });
}

/** Plays a history, and shows `check` each answer with the takes that stood before it. */
async function play(
  limiter: Limiter,
  clock: ManualClock,
  limits: Rule[],
  history: Step[],
  check: (decision: Decision, cost: number, takes: Take[], taking: boolean) => void,
) {
  const largestCost = Math.min(...limits.map(({ limit, burst = limit }) => burst));
  let takes: Take[] = [];
  const everAllowed: Take[] = [];
  for (const { action, pick, pauseMs } of history) {
    if (pauseMs > 0) await clock.advance(pauseMs);
    const cost = 1 + (pick % (pick % 3 === 0 ? largestCost : Math.ceil(largestCost / 4)));
    if (action === 'reset' && pick % 3 === 0) {
      await limiter.reset('k');
      takes = [];
    } else if (action === 'refund' && everAllowed.length > 0) {
      const take = everAllowed.at(-1 - (pick % Math.min(4, everAllowed.length)))!;
      await limiter.refund(take.decision!);
      takes = takes.filter((other) => other !== take);
    } else {
      const decision = await (action === 'peek' ? limiter.peek('k', cost) : limiter.take('k', cost));
      check(decision, cost, takes, action !== 'peek');
      if (!decision.allowed || action === 'peek') continue;
      takes.push({ at: clock.nowMs(), cost, decision });
      everAllowed.push(takes.at(-1)!);
    }
  }
}

const RUNS = { seed: 20_270_102, numRuns: Number(process.env.PROPERTY_RUNS ?? 40) };

describeBackends((bed) => {
  it.each(['sliding', 'fixed', 'bucket'] as const)(
    '%s answers exactly as its model does',
    async (algorithm) => {
      const { store, clock } = await bed.timedSite();
      let run = 0;
      const property = fc.asyncProperty(rules(1, 100, algorithm === 'bucket'), steps, (limits, history) => {
        const limiter = store.limiter(`run${run++}`, { limits, algorithm });
        // A refund has one exact meaning only for a sliding window. The last test covers the bucket's.
        const played =
          algorithm === 'sliding' ? history : history.filter(({ action }) => action !== 'refund');
        return play(limiter, clock, limits, played, (decision, cost, takes, taking) => {
          const now = clock.nowMs();
          const room = (time: number) =>
            Math.min(...limits.map((rule) => ROOM[algorithm](rule, takes, time)));
          const allowed = room(now) >= cost;
          const after = allowed && taking ? [...takes, { at: now, cost }] : takes;
          const whole = (time: number) =>
            limits.every((rule) => ROOM[algorithm](rule, after, time) === (rule.burst ?? rule.limit));
          const { retryAfterMs, resetMs } = decision;
          expect({
            allowed: decision.allowed,
            remaining: decision.remaining,
            retryIsFirstChance:
              room(now + retryAfterMs) >= cost && (retryAfterMs === 0 || room(now + retryAfterMs - 1) < cost),
            resetIsFirstWhole: whole(now + resetMs) && (resetMs === 0 || !whole(now + resetMs - 1)),
          }).toEqual({
            allowed,
            remaining: room(now) - total(after) + total(takes),
            retryIsFirstChance: true,
            resetIsFirstWhole: true,
          });
        });
      });
      await fc.assert(property, RUNS);
    },
  );

  it('a large sliding limit frees quota never early, and at most a fiftieth of its period late', async () => {
    const { store, clock } = await bed.timedSite();
    let run = 0;
    const property = fc.asyncProperty(rules(101, 5000, false), steps, (limits, history) =>
      play(
        store.limiter(`run${run++}`, { limits }),
        clock,
        limits,
        history,
        (decision, cost, takes, taking) => {
          const room = (stretch: number) =>
            Math.min(
              ...limits.map(({ limit, per }) =>
                ROOM.sliding({ limit, per: per * stretch }, takes, clock.nowMs()),
              ),
            );
          const before = decision.remaining + (decision.allowed && taking ? cost : 0);
          expect(before).toBeLessThanOrEqual(room(1));
          expect(before).toBeGreaterThanOrEqual(room(1.02));
          expect(decision.allowed).toBe(before >= cost);
        },
      ),
    );
    await fc.assert(property, RUNS);
  });

  it('refunds never leave a bucket fuller than if the takes had not happened', async () => {
    const { store, clock } = await bed.timedSite();
    let run = 0;
    const property = fc.asyncProperty(rules(1, 30, true), steps, (limits, history) => {
      const limiter = store.limiter(`run${run++}`, { limits, algorithm: 'bucket' });
      return play(limiter, clock, limits, history, (decision, cost, takes, taking) => {
        const room = Math.min(...limits.map((rule) => ROOM.bucket(rule, takes, clock.nowMs())));
        expect(decision.remaining + (decision.allowed && taking ? cost : 0)).toBeLessThanOrEqual(room);
      });
    });
    await fc.assert(property, RUNS);
  });
});
