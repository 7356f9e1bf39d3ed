/** The improved estimator of Otmar Ertl, "New cardinality estimation algorithms for HyperLogLog sketches" (2017). */
import { INT64_MIN, toInt64, type Int64 } from '../../bytes/integer.ts';
import { INDEX_BITS, REGISTER_COUNT } from './hyperloglog-registers.ts';

/** The bits of a hash that are left once it has chosen a register. */
export const RANK_BITS = 64 - INDEX_BITS;
const ALPHA = 1 / (2 * Math.LN2);

/** The paper's sigma: the correction for the share of registers that are still zero. */
function sigma(share: number): number {
  if (share === 1) return Infinity;
  let sum = share;
  for (let power = share * share, weight = 1; sum + power * weight !== sum; power *= power, weight *= 2) {
    sum += power * weight;
  }
  return sum;
}

/** The paper's tau: the correction for the share of registers that can still rise. */
function tau(share: number): number {
  if (share === 0 || share === 1) return 0;
  let sum = 1 - share;
  for (let root = Math.sqrt(share), weight = 0.5; ; root = Math.sqrt(root), weight /= 2) {
    const next = sum - (1 - root) * (1 - root) * weight;
    if (next === sum) return sum / 3;
    sum = next;
  }
}

/** Takes how many registers hold each value. Forged registers that overflow 64 bits give what Redis gives. */
export function estimate(histogram: Int32Array): Int64 {
  let denominator = REGISTER_COUNT * tau(1 - histogram[RANK_BITS + 1] / REGISTER_COUNT);
  for (let value = RANK_BITS; value > 0; value--) denominator = (denominator + histogram[value]) / 2;
  denominator += REGISTER_COUNT * sigma(histogram[0] / REGISTER_COUNT);
  const count = Math.round((ALPHA * REGISTER_COUNT * REGISTER_COUNT) / denominator);
  if (Number.isSafeInteger(count)) return count;
  return count < 2 ** 63 ? toInt64(BigInt(count))! : INT64_MIN;
}
