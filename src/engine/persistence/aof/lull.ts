// Fake timers replace the global, and a wait on a clock that stands still would never end.
import { performance } from 'node:perf_hooks';

const MOST_TURNS = 8;
/** Waiting keeps the event loop turning, so it is short even when the disk is slow. */
const LONGEST_WAIT_MS = 2;
const MOST_RESTS = 64;
/** Against a doubling for each wait in vain, this keeps rests short while five in six succeed. */
const REST_DECAY = 7 / 8;

/**
 * When to begin an fsync that callers wait for. One that began with the first write would split the clients into
 * two groups, each of which waits out the other's fsync before its own. So it waits for the connections that the
 * last one answered to come back, and then for a turn with no write.
 */
export class Lull {
  isAwaited = false;
  private readonly answered: Set<number>;
  private readonly askAgain: () => void;
  private seenPosition = 0;
  private turns = 0;
  private beganAtMs = 0;
  private waitsUntilMs = 0;
  /** How long to wait for each next connection, and when that ends. */
  private patienceMs = 0;
  private givesUpAtMs = 0;
  private seenAbsent = 0;
  private hasWaited = false;
  /** After a wait in vain, so many fsyncs wait for nobody. */
  private restLength = 1;
  private restsLeft = 0;

  constructor(answered: Set<number>, askAgain: () => void) {
    this.answered = answered;
    this.askAgain = askAgain;
  }

  /** If not, `askAgain` is called in the next turn. */
  hasCome(position: number): boolean {
    if (this.isAwaited) return false;
    if (!this.expectsMore() && (position === this.seenPosition || ++this.turns > MOST_TURNS)) {
      this.turns = 0;
      return true;
    }
    this.seenPosition = position;
    this.isAwaited = true;
    setImmediate(() => {
      this.isAwaited = false;
      this.askAgain();
    });
    return false;
  }

  noteSyncBegan(): void {
    this.beganAtMs = performance.now();
    if (this.hasWaited && this.answered.size === 0)
      this.restLength = Math.max(1, this.restLength * REST_DECAY);
    else if (this.hasWaited) this.restsLeft = this.restLength = Math.min(MOST_RESTS, this.restLength * 2);
    this.hasWaited = false;
    this.answered.clear();
  }

  /** A client that misses an fsync loses the time of one, so the others wait no longer than half that for it. */
  noteSyncEnded(): void {
    const nowMs = performance.now();
    this.patienceMs = (nowMs - this.beganAtMs) / 2;
    this.seenAbsent = 0;
    if (this.restsLeft > 0) this.restsLeft--;
    else this.waitsUntilMs = nowMs + LONGEST_WAIT_MS;
  }

  private expectsMore(): boolean {
    const absent = this.answered.size;
    if (absent === 0) return false;
    const nowMs = performance.now();
    if (absent !== this.seenAbsent) this.givesUpAtMs = Math.min(this.waitsUntilMs, nowMs + this.patienceMs);
    this.seenAbsent = absent;
    const expects = nowMs < this.givesUpAtMs;
    this.hasWaited ||= expects;
    return expects;
  }
}
