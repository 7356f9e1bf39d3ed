const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 60_000;

/** How one kind of job has fared, for INFO and for when to try again. Times are the disk's. */
export class JobRecord {
  runs = 0;
  /** In a row. */
  failures = 0;
  isScheduled = false;
  startedAtMs: number | undefined = undefined;
  lastSeconds = -1;
  private retryAtMs = 0;

  get isRunning(): boolean {
    return this.startedAtMs !== undefined;
  }

  get status(): string {
    return this.failures === 0 ? 'ok' : 'err';
  }

  secondsRunning(nowMs: number): number {
    return this.startedAtMs === undefined ? -1 : Math.floor((nowMs - this.startedAtMs) / 1000);
  }

  /** Whether it may start unasked. */
  isRested(nowMs: number): boolean {
    return nowMs >= this.retryAtMs || this.retryAtMs - nowMs > LONGEST_RETRY_MS;
  }

  start(nowMs: number): void {
    this.runs++;
    this.isScheduled = false;
    this.startedAtMs = nowMs;
  }

  end(nowMs: number, outcome: 'done' | 'failed' | 'cancelled'): void {
    this.lastSeconds = this.secondsRunning(nowMs);
    this.startedAtMs = undefined;
    if (outcome === 'done') this.failures = this.retryAtMs = 0;
    if (outcome === 'failed')
      this.retryAtMs = nowMs + Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** this.failures++);
  }
}
