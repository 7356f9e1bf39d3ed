import type { Clock, Timer } from '../../core/clock.ts';
import type { Chores } from '../chores.ts';
import type { Entry } from './entry.ts';
import type { Keyspace } from './keyspace.ts';

const KEYS_PER_STEP = 256;

/** Removes keys whose time has passed: when one is looked up, and from a timer set for the soonest. */
export class Expiry {
  /** While a recorded command runs, it finds every key that it found the first time. */
  isReplaying = false;
  /** A write removes the overdue key in its way even while keys are held, except on a read-only replica. */
  yieldsToWrites = true;
  private holds = 0;
  private readonly keyspace: Keyspace;
  private readonly clock: Clock;
  private readonly chores: Chores;
  private timer: Timer | undefined = undefined;
  private timerDeadlineMs = Infinity;
  private deadlinesSet = 0;

  constructor(keyspace: Keyspace, clock: Clock, chores: Chores) {
    this.keyspace = keyspace;
    this.clock = clock;
    this.chores = chores;
  }

  /** A key has been given this deadline. */
  expect(deadlineMs: number): void {
    this.deadlinesSet++;
    if (deadlineMs < this.timerDeadlineMs) this.arm(deadlineMs);
  }

  /** Whether something else decides which keys go. Overdue keys then stay, and read as missing. */
  get isHeld(): boolean {
    return this.holds > 0;
  }

  /** Stops expiry and eviction, and returns what lets them go on. */
  hold(): () => void {
    this.holds++;
    return () => {
      this.holds--;
      this.resume();
    };
  }

  /** For a lookup that has met an overdue key. */
  expire(entry: Entry, isForWrite: boolean): void {
    if (this.isReplaying) return;
    if (this.holds === 0 || (isForWrite && this.yieldsToWrites)) this.remove(entry);
    else entry.ref = 0;
  }

  private remove(entry: Entry): void {
    this.keyspace.stats.expiredKeys++;
    this.keyspace.drop(entry, 'expired');
  }

  /** Returns false if no key is overdue. */
  expireOne(): boolean {
    const { stats, moment } = this.keyspace;
    if (this.timerDeadlineMs === Infinity || this.timerDeadlineMs >= moment.nowMs) return false;
    const before = stats.expiredKeys;
    return !this.expireSome(1) || stats.expiredKeys > before;
  }

  /** Expires keys at least as fast as they are being made, even if no timer gets to run. */
  keepUp(): void {
    if (this.deadlinesSet > 0) this.expireSome(this.deadlinesSet * 2);
    this.deadlinesSet = 0;
  }

  /** Takes up whatever fell due while the keyspace was frozen. */
  resume(): void {
    this.chores.start(this.chore);
  }

  close(): void {
    this.timer?.cancel();
  }

  private arm(deadlineMs: number): void {
    this.timer?.cancel();
    this.timerDeadlineMs = deadlineMs;
    if (deadlineMs === Infinity) return;
    const wake = (): void => {
      this.chores.start(this.chore);
      this.chores.work();
    };
    this.timer = this.clock.setTimer(deadlineMs + 1 - this.keyspace.moment.nowMs, wake, { background: true });
  }

  private readonly chore = (): boolean => {
    if (this.keyspace.isFrozen || this.isHeld) return true;
    const isDone = this.expireSome(KEYS_PER_STEP);
    if (isDone) this.arm(Math.min(...this.keyspace.databases.map((db) => db.deadlines.earliestMs)));
    return isDone;
  };

  /** Returns true when nothing is overdue any more. */
  private expireSome(limit: number): boolean {
    if (this.keyspace.isFrozen || this.isHeld) return true;
    const { nowMs } = this.keyspace.moment;
    let left = limit;
    for (const db of this.keyspace.databases) {
      while (db.deadlines.earliestMs < nowMs) {
        if (left-- === 0) return false;
        const ref = db.deadlines.soonest();
        if (ref !== 0) this.remove(db.detachedEntryAt(ref));
      }
    }
    return true;
  }
}
