import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock } from '../core/clock.ts';
import { invalidArgument } from '../core/errors.ts';
import { durationMs, shown, type Duration } from '../core/options.ts';

/** A clock that moves only when told to. */
export interface ManualClock extends Clock {
  /** Moves time on, stopping at each timer that falls due to fire it and let the work it starts settle. */
  advance(duration: Duration): Promise<void>;
  /** Steps time back, as a corrected system clock does. Timers keep the delay they had left. */
  rewind(duration: Duration): void;
}

interface Pending {
  dueMs: number;
  callback: () => void;
}

/** Calls on the embedded engine give up a turn now and then, so one turn is not always enough. */
const TURNS_TO_SETTLE = 4;

/**
 * A clock for tests. On the embedded engine it moves TTLs, windows, leases and delays together.
 *
 * @param start Where it starts: the present by default.
 * @example
 * const clock = manualClock();
 * const store = await open('memory:', { clock });
 * await store.call('SET', 'code', '1234', 'EX', 600);
 * await clock.advance('15m'); // the key is gone
 */
export function manualClock(start: Date | number = Date.now()): ManualClock {
  let nowMs = start instanceof Date ? start.getTime() : start;
  if (!Number.isSafeInteger(nowMs) || nowMs < 0) {
    throw invalidArgument(`start must be a Date or whole milliseconds since 1970, not ${shown(start)}`);
  }
  /** The next to fire is last. Of two that are due together, the one set first fires first. */
  const timers: Pending[] = [];
  let advancing: Promise<unknown> = Promise.resolve();

  async function settle(): Promise<void> {
    for (let turn = 0; turn < TURNS_TO_SETTLE; turn++) await nextTurn();
  }

  async function moveBy(stepMs: number): Promise<void> {
    await settle();
    const targetMs = nowMs + stepMs;
    while (timers.length > 0 && timers.at(-1)!.dueMs <= targetMs) {
      const { dueMs, callback } = timers.pop()!;
      nowMs = dueMs;
      callback();
      await settle();
    }
    nowMs = targetMs;
  }

  return {
    nowMs: () => nowMs,
    nowUs: () => nowMs * 1000,

    setTimer(delayMs, callback) {
      const timer = { dueMs: nowMs + Math.max(0, Math.ceil(delayMs)), callback };
      timers.splice(timers.findLastIndex(({ dueMs }) => dueMs > timer.dueMs) + 1, 0, timer);
      return {
        cancel() {
          const index = timers.lastIndexOf(timer);
          if (index >= 0) timers.splice(index, 1);
        },
      };
    },

    async advance(duration) {
      const stepMs = durationMs('duration', duration, { allowZero: true });
      const moved = advancing.then(() => moveBy(stepMs));
      advancing = moved.catch(() => {});
      await moved;
    },

    rewind(duration) {
      const stepMs = durationMs('duration', duration, { allowZero: true });
      nowMs -= stepMs;
      for (const timer of timers) timer.dueMs -= stepMs;
    },
  };
}
