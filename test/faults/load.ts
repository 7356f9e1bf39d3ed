import { setTimeout as sleep } from 'node:timers/promises';
import { expect, vi } from 'vitest';
import type { Store } from '../../src/index.ts';
import { PATIENTLY } from '../support/group-faults.ts';
import { ledger } from '../support/toy-patterns.ts';

export const ROUNDS = Number(process.env.REDSTART_FUZZ_ROUNDS ?? 1);
export const NAMES = ['a', 'b', 'c', 'd'];
const LIMIT = { limit: 1e9, per: '1d', algorithm: 'fixed' } as const;
/** A busy machine delays every timer. */
const SLACK_MS = 2500;

/** Keeps every kind of write going, on keys that cover three primaries, and counts what became of each. */
export function startLoad(store: Store, timeoutMs: number) {
  const limiter = store.limiter('load', LIMIT);
  let ids = 0;
  const kinds = NAMES.flatMap((name) => {
    const book = ledger(store, name);
    const counted = async (key: string) => Number(await store.call('GET', key));
    return [
      { kind: 'confirmed', write: () => book.payConfirmed(`id${ids++}`), read: book.count },
      {
        kind: 'take',
        write: () => limiter.take(name),
        read: async () => LIMIT.limit - (await limiter.peek(name)).remaining,
      },
      { kind: 'command', write: () => store.call('INCR', `{${name}}n`), read: () => counted(`{${name}}n`) },
      {
        kind: 'transaction',
        write: () => store.transaction([], (tx) => tx.queue('INCR', `{${name}}t`)),
        read: () => counted(`{${name}}t`),
      },
    ].map((each) => ({ ...each, done: 0, unknown: 0 }));
  });
  const codes = new Set<string>();
  let slowestMs = 0;
  let running = true;
  const keepWriting = async (each: (typeof kinds)[0]) => {
    while (running) {
      const startedAtMs = performance.now();
      await each.write().then(
        () => each.done++,
        ({ code, message }) => {
          codes.add(['OUTCOME_UNKNOWN', 'TIMEOUT', 'UNAVAILABLE'].includes(code) ? code : message);
          if (code === 'OUTCOME_UNKNOWN') each.unknown++;
        },
      );
      slowestMs = Math.max(slowestMs, performance.now() - startedAtMs);
      await sleep(10);
    }
  };
  const writers = Promise.all([...kinds, ...kinds].map(keepWriting));

  return {
    /** Waits until every kind of write has succeeded a few more times. */
    async expectProgress() {
      const before = kinds.map(({ done }) => done);
      await vi.waitFor(
        () => expect(kinds.filter(({ done }, index) => done < before[index] + 5)).toEqual([]),
        PATIENTLY,
      );
    },

    /** A failover may lose what replicas did not confirm. Nothing may ever be applied twice. */
    async expectSound({ failover }: { failover: boolean }) {
      running = false;
      await writers;
      expect([...codes].filter((code) => !failover || !/^[A-Z_]+$/.test(code))).toEqual([]);
      expect(slowestMs).toBeLessThan(timeoutMs + SLACK_MS);
      for (const { kind, read, done, unknown } of kinds) {
        const applied = await vi.waitFor(read, PATIENTLY);
        expect(applied, `${kind} writes`).toBeLessThanOrEqual(done + unknown);
        expect(applied, `${kind} writes`).toBeGreaterThanOrEqual(failover && kind !== 'confirmed' ? 1 : done);
      }
    },
  };
}
