import { systemClock, type Timer } from '../../core/clock.ts';
import type { Reply } from '../../resp/reply.ts';
import type { Context } from '../context.ts';
import type { Engine } from '../engine.ts';

/** An AOF that gains its base has come further with no fsync to say so. */
const REVIEW_MS = 250;

/** What WAIT or WAITAOF is waiting for. */
export interface Goal {
  isMet(): boolean;
  /** Says how far things have come, whether or not that is far enough. */
  answer(reply: Reply): void;
}

/** Clients that wait for their writes to reach replicas or the disk. */
export class Waits {
  private readonly engine: Engine;
  /** Each with what ends its wait. */
  private readonly waiting = new Map<Goal, () => void>();
  private isReviewDue = false;

  constructor(engine: Engine) {
    this.engine = engine;
  }

  /** Answers at once, or suspends the client and returns true. A timeout of 0 waits for ever. */
  begin(ctx: Context, goal: Goal, timeoutMs: number, reply: Reply): boolean {
    if (goal.isMet() || !ctx.mayBlock) {
      goal.answer(reply);
      return false;
    }
    const { client } = ctx;
    const { clock, dispatcher, stats } = this.engine;
    const command = client.lastCommand!;
    const cancel = (): void => {
      timer?.cancel();
      this.waiting.delete(goal);
      client.suspension = undefined;
    };
    const interrupt = (error?: string): void => {
      cancel();
      stats.of(command.id).calls++;
      if (error === undefined) goal.answer(dispatcher.lateReply(client));
      else dispatcher.fail(command, dispatcher.lateReply(client), error);
      client.link.resume();
    };
    const timer: Timer | undefined = timeoutMs > 0 ? clock.setTimer(timeoutMs, () => interrupt()) : undefined;
    client.suspension = { cancel, interrupt };
    this.waiting.set(goal, interrupt);
    this.reviewLater();
    return true;
  }

  /** Called when a replica or the disk has come further. */
  review(): void {
    for (const [goal, end] of this.waiting) if (goal.isMet()) end();
  }

  private reviewLater(): void {
    const onTime = (): void => {
      this.isReviewDue = false;
      this.review();
      if (this.waiting.size > 0) this.reviewLater();
    };
    if (!this.isReviewDue) systemClock.setTimer(REVIEW_MS, onTime, { background: true });
    this.isReviewDue = true;
  }
}
