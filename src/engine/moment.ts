import type { Clock, Timer } from '../core/clock.ts';

/** How stale `recentMs` may get while the event loop is turning. */
const RECENT_MS = 10;

/**
 * The engine's time. It stands still within a command, a transaction or a script, and the clock is read only
 * when something asks, since that costs as much as a lookup does.
 */
export class Moment {
  private readonly clock: Clock;
  private hasMs = false;
  private hasUs = false;
  private ms = 0.5;
  private us = 0.5;
  private recentTimer: Timer | undefined = undefined;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  get nowMs(): number {
    if (!this.hasMs) {
      this.ms = this.clock.nowMs();
      this.hasMs = true;
    }
    return this.ms;
  }

  get nowUs(): number {
    if (!this.hasUs) {
      const us = this.clock.nowUs();
      if (!this.hasMs) this.ms = Math.floor(us / 1000);
      this.us = Math.max(this.ms * 1000, Math.min(this.ms * 1000 + 999, us));
      this.hasMs = this.hasUs = true;
    }
    return this.us;
  }

  /** Close enough to now for idle times, and nearly free. */
  get recentMs(): number {
    if (this.recentTimer !== undefined) return this.ms;
    this.recentTimer = this.clock.setTimer(RECENT_MS, () => (this.recentTimer = undefined), {
      background: true,
    });
    return this.nowMs;
  }

  /** Lets time move on. */
  release(): void {
    this.hasMs = this.hasUs = false;
  }

  /** Freshens `recentMs` for a caller that gives timers no chance to run. */
  refresh(): void {
    if (!this.hasMs) this.ms = this.clock.nowMs();
  }

  close(): void {
    this.recentTimer?.cancel();
  }
}
