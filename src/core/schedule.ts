const FLUSHES_BETWEEN_YIELDS = 256;
const settled = Promise.resolve();

/**
 * A `scheduleFlush` for a backend that answers at once, where a turn of the event loop costs more than the
 * call. It flushes in a microtask, and now and then waits a turn, so that a loop of awaited calls cannot
 * keep timers and sockets from running.
 */
export function promptScheduler(): (flush: () => void) => void {
  let flushes = 0;
  return (flush) => {
    if (++flushes < FLUSHES_BETWEEN_YIELDS) {
      void settled.then(flush);
    } else {
      flushes = 0;
      setImmediate(flush);
    }
  };
}
