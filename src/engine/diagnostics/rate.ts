/** As in Redis, a rate is the mean over this long. */
const WINDOW_MS = 1600;
const SAMPLE_SPACING_MS = 100;

interface Sample {
  readonly atMs: number;
  readonly total: number;
}

/** How fast a counter has grown lately. It needs no timer, only a sample now and then while there is work. */
export class Rate {
  /** The first is the last one from before the window. */
  private readonly samples: Sample[] = [];

  sample(atMs: number, total: number): void {
    const { samples } = this;
    if (samples.length > 0 && atMs < samples.at(-1)!.atMs) samples.length = 0;
    // The last sample before a silence and the first after it are both kept, so that the silence shows.
    if (samples.length > 1 && atMs - samples.at(-2)!.atMs < SAMPLE_SPACING_MS) samples.pop();
    samples.push({ atMs, total });
    while (samples.length > 1 && samples[1].atMs <= atMs - WINDOW_MS) samples.shift();
  }

  perSecond(nowMs: number, total: number): number {
    this.sample(nowMs, total);
    const [first, second = first] = this.samples;
    const beforeWindowMs = nowMs - WINDOW_MS - first.atMs;
    const share = beforeWindowMs > 0 ? beforeWindowMs / (second.atMs - first.atMs) : 0;
    return ((total - first.total - (second.total - first.total) * share) * 1000) / WINDOW_MS;
  }
}
