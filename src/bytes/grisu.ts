/**
 * Grisu2, from Florian Loitsch, "Printing Floating-Point Numbers Quickly and Accurately with Integers" (2010).
 * Redis prints doubles with it. Its digits always read back as the same double, but now and then they are
 * not the shortest ones that JavaScript would print, and replies must match byte for byte.
 *
 * A 64-bit significand is held as two 32-bit halves.
 */

/** The number `digits × 10^exponent`. */
export interface Decimal {
  digits: string;
  exponent: number;
}

interface Wide {
  high: number;
  low: number;
}

interface PowerOfTen extends Wide {
  binaryExponent: number;
}

const HALF = 2 ** 32;
const LOWEST_POWER = -348;
const POWER_STEP = 8;
/** Scaling leaves between 32 and this many bits after the binary point. */
const MOST_FRACTION_BITS = 60;
const TWOS = Array.from({ length: 65 }, (_, exponent) => 2 ** exponent);
const powers: PowerOfTen[] = [];
const bits = new DataView(new ArrayBuffer(8));

function powerOfTen(index: number): PowerOfTen {
  return (powers[index] ??= computePowerOfTen(LOWEST_POWER + index * POWER_STEP));
}

function computePowerOfTen(exponent: number): PowerOfTen {
  const guardBits = 1300n;
  const scale = 10n ** BigInt(Math.abs(exponent));
  const exact = exponent < 0 ? (1n << guardBits) / scale : scale << guardBits;
  const excess = BigInt(exact.toString(2).length - 64);
  const rounded = ((exact >> (excess - 1n)) + 1n) >> 1n;
  return {
    high: Number(rounded >> 32n),
    low: Number(rounded & 0xffffffffn),
    binaryExponent: Number(excess - guardBits),
  };
}

/** The upper half of the product of two 32-bit numbers. */
function upperProduct(left: number, right: number): number {
  return Math.floor(((left >>> 16) * right + Math.floor(((left & 0xffff) * right) / 65536)) / 65536);
}

/** `(significand + offset) × 2^shift × power`, rounded to its upper 64 bits, plus `nudge`. */
function scaled(significand: number, offset: number, shift: number, power: Wide, nudge: number): Wide {
  const shifted = significand * TWOS[shift];
  const upper = Math.floor(shifted / HALF);
  const lower = shifted - upper * HALF + offset * TWOS[shift];
  const high = upper + Math.floor(lower / HALF);
  const low = lower >>> 0;
  const middle =
    (Math.imul(high, power.low) >>> 0) + (Math.imul(low, power.high) >>> 0) + upperProduct(low, power.low);
  const sum =
    (Math.imul(high, power.high) >>> 0) +
    upperProduct(high, power.low) +
    upperProduct(low, power.high) +
    Math.floor(middle / HALF + 0.5) +
    nudge;
  return { high: upperProduct(high, power.high) + Math.floor(sum / HALF), low: sum >>> 0 };
}

function distance(larger: Wide, smaller: Wide): number {
  return (larger.high - smaller.high) * HALF + (larger.low - smaller.low);
}

/** For a finite value above zero. */
export function grisu2(value: number): Decimal {
  bits.setFloat64(0, value);
  const biasedExponent = bits.getUint32(0) >>> 20;
  const stored = (bits.getUint32(0) & 0xfffff) * HALF + bits.getUint32(4);
  const significand = biasedExponent === 0 ? stored : stored + 2 ** 52;
  const shift = biasedExponent === 0 ? 64 - stored.toString(2).length : 11;
  const binaryExponent = Math.max(biasedExponent, 1) - 1075 - shift;

  let index = Math.floor((-(binaryExponent + 64) * Math.log10(2) - LOWEST_POWER) / POWER_STEP);
  while (-(binaryExponent + powerOfTen(index).binaryExponent + 64) > MOST_FRACTION_BITS) index++;
  const power = powerOfTen(index);

  // Whatever lies between the midpoints to both neighbours reads back as this double.
  const upper = scaled(significand, 0.5, shift, power, -1);
  const lower = scaled(significand, stored === 0 ? -0.25 : -0.5, shift, power, 1);
  const decimal = generateDigits(
    upper,
    TWOS[-(binaryExponent + power.binaryExponent + 64) - 32],
    distance(upper, lower),
    distance(upper, scaled(significand, 0, shift, power, 0)),
  );
  decimal.exponent -= LOWEST_POWER + index * POWER_STEP;
  return decimal;
}

/** Takes digits from `upper`, a fixed-point number in which 1 is `oneHigh × 2^32`, until the rest is within `slack`. */
function generateDigits(upper: Wide, oneHigh: number, slack: number, aboveValue: number): Decimal {
  let whole = Math.floor(upper.high / oneHigh);
  let high = upper.high - whole * oneHigh;
  let low = upper.low;
  const codes: number[] = [];
  let place = 1e9;
  let rest: number;
  let exponent = 10;
  do {
    exponent--;
    let digit: number;
    if (exponent >= 0) {
      if (exponent < 9) place /= 10;
      digit = Math.floor(whole / place);
      whole -= digit * place;
    } else {
      const carry = Math.floor((low * 10) / HALF);
      low = low * 10 - carry * HALF;
      high = high * 10 + carry;
      digit = Math.floor(high / oneHigh);
      high -= digit * oneHigh;
      slack *= 10;
      aboveValue *= 10;
    }
    if (digit !== 0 || codes.length > 0) codes.push(0x30 + digit);
    rest = (whole * oneHigh + high) * HALF + low;
  } while (exponent >= 0 ? rest > slack : rest >= slack);

  // Step the last digit down toward the true value while the result stays inside the interval.
  const step = place * oneHigh * HALF;
  while (rest < aboveValue && slack - rest >= step && aboveValue - rest > rest + step - aboveValue) {
    codes[codes.length - 1]--;
    rest += step;
  }
  return { digits: String.fromCharCode(...codes), exponent };
}
