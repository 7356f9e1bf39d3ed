import type { Clock, Timer } from '../core/clock.ts';

/** One short step of some background work. It returns true when the work is done. */
export type Chore = () => boolean;

/** How long one turn of the event loop is kept for chores, in real time. */
const TURN_MS = 2;

/** Runs background work in short steps, between commands, without keeping the process alive. */
export class Chores {
  private readonly pending = new Set<Chore>();
  private readonly clock: Clock;
  private readonly runStep: (chore: Chore) => boolean;
  private timer: Timer | undefined = undefined;

  /** `runStep` wraps each step, as the dispatcher wraps a command. */
  constructor(clock: Clock, runStep: (chore: Chore) => boolean) {
    this.clock = clock;
    this.runStep = runStep;
  }

  /** Starting a chore that is already pending changes nothing. */
  start(chore: Chore): void {
    this.pending.add(chore);
    this.schedule();
  }

  /** One step of each chore. A caller that never yields to the event loop pays for its own leftovers here. */
  step(): void {
    for (const chore of this.pending) if (this.runStep(chore)) this.pending.delete(chore);
  }

  /** Works for one turn's worth of time, and leaves the rest for later. */
  readonly work = (): void => {
    const untilMs = performance.now() + TURN_MS;
    do this.step();
    while (this.pending.size > 0 && performance.now() < untilMs);
    if (this.pending.size > 0) this.schedule();
  };

  close(): void {
    this.pending.clear();
    this.timer?.cancel();
  }

  private schedule(): void {
    this.timer ??= this.clock.setTimer(
      0,
      () => {
        this.timer = undefined;
        this.work();
      },
      { background: true },
    );
  }
}
