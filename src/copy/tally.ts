import { crc32 } from 'node:zlib';
import type { Batch } from './ends.ts';

/** Keys that are due within this many seconds are summed by that second, and all others together. */
const SECONDS = 86_400;

/** Sums, in constant memory, of what one pass over a source saw. Two of them show whether it changed in between. */
export class Tally {
  private readonly startedAtMs: number;
  private readonly counts = new Float64Array(SECONDS + 1);
  /** Of names and deadlines. */
  private readonly names = new Int32Array(SECONDS + 1);
  private readonly payloads = new Int32Array(SECONDS + 1);

  /** Times are by the source's clock. Both tallies must have the same start. */
  constructor(startedAtMs: number) {
    this.startedAtMs = startedAtMs;
  }

  add({ database, items }: Batch): void {
    for (const { key, payload, deadline } of items) {
      const second = this.secondOf(Number(deadline ?? Infinity));
      const name = crc32(key, (database + Number(deadline ?? 0)) % 2 ** 32);
      this.counts[second]++;
      this.names[second] += name;
      // A payload ends with its own checksum.
      this.payloads[second] += Math.imul(name | 1, payload.readInt32LE(payload.length - 4));
    }
  }

  /** Whether keys came, went or got another deadline, leaving aside those that have expired by now. */
  keysDifferIn(later: Tally, nowMs: number): boolean {
    return this.differs(this.names, later.names, later, nowMs);
  }

  /** A server may also dump an unchanged value in another order. */
  payloadsDifferIn(later: Tally, nowMs: number): boolean {
    return this.differs(this.payloads, later.payloads, later, nowMs);
  }

  private differs(sums: Int32Array, laterSums: Int32Array, later: Tally, nowMs: number): boolean {
    const lastLapsed = this.secondOf(nowMs);
    return sums.some(
      (sum, second) =>
        sum !== laterSums[second] && (second > lastLapsed || later.counts[second] >= this.counts[second]),
    );
  }

  private secondOf(timeMs: number): number {
    return Math.max(0, Math.min(Math.floor((timeMs - this.startedAtMs) / 1000), SECONDS));
  }
}
