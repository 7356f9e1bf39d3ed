const settled = Promise.resolve();
const MOST_FLUSHES_A_TURN = 512;
const MOST_BYTES_A_TURN = 256 * 1024;

/**
 * When to write. Calls that arrive in separate callbacks, as requests do, share one write at the end of the
 * turn. A call that follows straight from the answer to the last one has nobody to wait for, so it is written
 * in a microtask. Now and then such a chain waits for a turn too, or no timer, socket or fsync would be heard.
 */
export class FlushTiming {
  private readonly flush: () => void;
  private isScheduled = false;
  private isChained = false;
  private flushes = 0;
  private bytes = 0;

  constructor(flush: () => void) {
    this.flush = flush;
  }

  noteAppend(byteCount: number): void {
    this.bytes += byteCount;
    if (this.isScheduled) return;
    this.isScheduled = true;
    if (this.isChained && ++this.flushes < MOST_FLUSHES_A_TURN && this.bytes < MOST_BYTES_A_TURN)
      void settled.then(this.run);
    else setImmediate(this.startChain);
  }

  private readonly run = (): void => {
    this.isScheduled = false;
    this.flush();
  };

  private readonly startChain = (): void => {
    this.isChained = true;
    this.flushes = this.bytes = 0;
    this.run();
    // A tick that a microtask asks for comes when no microtask is left.
    void settled.then(() => process.nextTick(() => (this.isChained = false)));
  };
}
