/** Each doubling of time has this many buckets, so a percentile is within 9% of the truth. */
const BUCKETS_PER_DOUBLING = 8;

/** How long the timed calls of one command took. The first bucket takes everything up to a microsecond. */
export class Histogram {
  count = 0;
  totalUs = 0;
  private readonly buckets: number[] = [];

  add(us: number): void {
    const index = us <= 1 ? 0 : Math.ceil(Math.log2(us) * BUCKETS_PER_DOUBLING);
    while (this.buckets.length <= index) this.buckets.push(0);
    this.buckets[index]++;
    this.count++;
    this.totalUs += us;
  }

  percentileUs(percent: number): number {
    let seen = 0;
    const index = this.buckets.findIndex((count) => (seen += count) >= (this.count * percent) / 100);
    return 2 ** (index / BUCKETS_PER_DOUBLING);
  }

  /** For each power of two that adds any: the share of calls that took no more microseconds than that. */
  cumulativeShares(): Map<number, number> {
    const shares = new Map<number, number>();
    let seen = 0;
    for (const [index, count] of this.buckets.entries()) {
      if (count > 0) shares.set(2 ** Math.ceil(index / BUCKETS_PER_DOUBLING), (seen += count) / this.count);
    }
    return shares;
  }
}
