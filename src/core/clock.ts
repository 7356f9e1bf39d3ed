export interface Timer {
  cancel(): void;
}

/** The time and the timers that TTLs, windows, leases and delays follow. */
export interface Clock {
  /** Whole milliseconds since the Unix epoch. */
  nowMs(): number;
  /** Whole microseconds since the Unix epoch, within the millisecond that `nowMs` gives. */
  nowUs(): number;
  /** Calls back once. A background timer does not keep the process alive. */
  setTimer(delayMs: number, callback: () => void, options?: { background?: boolean }): Timer;
}

/** Node fires a longer timeout at once. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  nowMs: () => Date.now(),

  nowUs() {
    // The precise clock drifts from the wall clock, so it supplies only the last three digits.
    const preciseMs = performance.timeOrigin + performance.now();
    const nowMs = Date.now();
    return nowMs * 1000 + Math.min(999, Math.max(0, Math.floor((preciseMs - nowMs) * 1000)));
  },

  setTimer(delayMs, callback, options) {
    let timeout: NodeJS.Timeout;
    const arm = (leftMs: number): void => {
      timeout =
        leftMs > LONGEST_TIMEOUT_MS
          ? setTimeout(arm, LONGEST_TIMEOUT_MS, leftMs - LONGEST_TIMEOUT_MS)
          : setTimeout(callback, Math.max(0, leftMs));
      if (options?.background) timeout.unref();
    };
    arm(delayMs);
    return { cancel: () => clearTimeout(timeout) };
  },
};
