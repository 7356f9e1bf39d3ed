import type { Clock, Timer } from '../../core/clock.ts';
import type { OutputLimit } from '../config/structured-formats.ts';

/** Holds some count of unsent bytes to one class of `client-output-buffer-limit`. */
export class OutputWatch {
  private readonly clock: Clock;
  private readonly onBreach: () => void;
  private softTimer: Timer | undefined = undefined;

  constructor(clock: Clock, onBreach: () => void) {
    this.clock = clock;
    this.onBreach = onBreach;
  }

  /** Call it whenever the count has risen or fallen. */
  check(unsentBytes: number, { hardBytes, softBytes, softSeconds }: OutputLimit): void {
    if (hardBytes > 0 && unsentBytes >= hardBytes) this.onBreach();
    else if (softBytes === 0 || unsentBytes < softBytes) this.stop();
    else this.softTimer ??= this.clock.setTimer(softSeconds * 1000, this.onBreach, { background: true });
  }

  stop(): void {
    this.softTimer?.cancel();
    this.softTimer = undefined;
  }
}
