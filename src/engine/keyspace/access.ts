import type { Settings } from '../config/directives.ts';
import type { Random } from '../memory/random.ts';
import type { Moment } from '../moment.ts';

const TICK_MS = 10;
const MINUTE_MS = 60_000;
const MINUTES_MASK = 0xffffff;
/** A new key starts above zero, so that it is not evicted before it has had a chance to be used. */
const FIRST_COUNT = 5;
const HIGHEST_COUNT = 255;

/**
 * The word in each record that eviction goes by.
 *
 *   by recency:    | time of the last use, in hundredths of a second: 32 |
 *   by frequency:  | time of the last decay, in minutes: 24 | logarithm of the uses: 8 |
 */
export class Access {
  /** Follows `maxmemory-policy`. */
  countsUses = false;
  private readonly settings: Settings;
  private readonly moment: Moment;
  private readonly random: Random;

  constructor(settings: Settings, moment: Moment, random: Random) {
    this.settings = settings;
    this.moment = moment;
    this.random = random;
  }

  initial(): number {
    return this.countsUses ? this.withFrequency(FIRST_COUNT) : this.withIdleMs(0);
  }

  touched(word: number): number {
    if (!this.countsUses) return this.withIdleMs(0);
    const count = this.frequency(word);
    const odds = Math.max(0, count - FIRST_COUNT) * this.settings['lfu-log-factor'] + 1;
    return this.withFrequency(count < HIGHEST_COUNT && this.random.fraction() * odds < 1 ? count + 1 : count);
  }

  idleMs(word: number): number {
    // A clock that stepped back makes keys look fresh, not ancient.
    return Math.max(0, (this.withIdleMs(0) - word) | 0) * TICK_MS;
  }

  frequency(word: number): number {
    const period = this.settings['lfu-decay-time'];
    const idleMinutes = Math.max(0, (this.withFrequency(0) - (word & ~HIGHEST_COUNT)) >> 8);
    return Math.max(0, (word & HIGHEST_COUNT) - (period > 0 ? Math.floor(idleMinutes / period) : 0));
  }

  /** Higher for a better key to evict. It does not change as time passes, so old samples compare with new. */
  coldness(word: number): number {
    return this.countsUses ? -this.frequency(word) : this.idleMs(word) - this.moment.recentMs;
  }

  withIdleMs(idleMs: number): number {
    return ((this.moment.recentMs - idleMs) / TICK_MS) | 0;
  }

  withFrequency(count: number): number {
    return (((this.moment.recentMs / MINUTE_MS) & MINUTES_MASK) << 8) | count;
  }
}
