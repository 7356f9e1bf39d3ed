import { readOnlyTable, returning } from '../runtime/builtins.ts';
import { NO_VALUES } from '../runtime/calls.ts';
import { ArgumentError, LuaError } from '../runtime/errors.ts';
import { power } from '../runtime/operators.ts';
import type { LuaFunction, LuaTable, LuaValue, Results } from '../runtime/table.ts';
import { checkInt, checkNumber } from './arguments.ts';

const RADIANS_PER_DEGREE = Math.PI / 180;

function unary(operate: (value: number) => number): LuaFunction {
  return (value) => operate(checkNumber(value, 1));
}

function binary(operate: (left: number, right: number) => number): LuaFunction {
  return (left, right) => {
    const second = checkNumber(right, 2);
    return operate(checkNumber(left, 1), second);
  };
}

/** Multiplies by a power of two in steps, since the power itself may not fit a number. */
function scale(value: number, exponent: number): number {
  const bounded = Math.max(-2200, Math.min(2200, exponent));
  const third = Math.trunc(bounded / 3);
  return value * 2 ** third * 2 ** third * 2 ** (bounded - 2 * third);
}

function frexp(argument: LuaValue): Results {
  const value = checkNumber(argument, 1);
  if (value === 0 || !Number.isFinite(value)) return [value, 0];
  let exponent = Math.floor(Math.log2(Math.abs(value)));
  while (Math.abs(scale(value, -exponent)) >= 1) exponent++;
  return [scale(value, -exponent), exponent];
}

function modf(argument: LuaValue): Results {
  const value = checkNumber(argument, 1);
  return [Math.trunc(value), Math.abs(value) === Infinity ? 1 / value : value % 1];
}

const fmod = binary((left, right) => left % right);

// The functions that scripts lean on are written out, so that V8 optimises each by itself.
const FUNCTIONS = returning('number', {
  abs: (value) => Math.abs(checkNumber(value, 1)),
  ceil: (value) => Math.ceil(checkNumber(value, 1)),
  floor: (value) => Math.floor(checkNumber(value, 1)),
  max(...values) {
    let best = checkNumber(values[0], 1);
    for (let at = 1; at < values.length; at++) {
      const value = checkNumber(values[at], at + 1);
      if (value > best) best = value;
    }
    return best;
  },
  min(...values) {
    let best = checkNumber(values[0], 1);
    for (let at = 1; at < values.length; at++) {
      const value = checkNumber(values[at], at + 1);
      if (value < best) best = value;
    }
    return best;
  },
  acos: unary(Math.acos),
  asin: unary(Math.asin),
  atan: unary(Math.atan),
  atan2: binary(Math.atan2),
  cos: unary(Math.cos),
  cosh: unary(Math.cosh),
  deg: unary((radians) => radians / RADIANS_PER_DEGREE),
  exp: unary(Math.exp),
  fmod,
  ldexp(value, exponent) {
    const places = checkInt(exponent, 2);
    return scale(checkNumber(value, 1), places);
  },
  log: unary(Math.log),
  log10: unary(Math.log10),
  mod: fmod,
  pow: binary(power),
  rad: unary((degrees) => degrees * RADIANS_PER_DEGREE),
  sin: unary(Math.sin),
  sinh: unary(Math.sinh),
  sqrt: unary(Math.sqrt),
  tan: unary(Math.tan),
  tanh: unary(Math.tanh),
});

/** POSIX's `lrand48`, with its 48 bits of state in two halves so that every product is exact. */
class Rand48 {
  private high = 0x1234ab;
  private low = 0xcd330e;

  seed(seed: number): void {
    this.high = seed >>> 8;
    this.low = ((seed & 0xff) << 16) | 0x330e;
  }

  /** From 0 up to, but never, 1. */
  nextFraction(): number {
    const low = this.low * 0xece66d + 0xb;
    this.high = (this.high * 0xece66d + this.low * 0x5de + Math.floor(low / 2 ** 24)) % 2 ** 24;
    this.low = low % 2 ** 24;
    return (((this.high << 7) | (this.low >> 17)) % 0x7fffffff) / 0x7fffffff;
  }
}

export function createMathLibrary(): LuaTable {
  const generator = new Rand48();
  return readOnlyTable({
    ...FUNCTIONS,
    ...returning('number', {
      random(...bounds) {
        const fraction = generator.nextFraction();
        if (bounds.length === 0) return fraction;
        if (bounds.length > 2) throw new LuaError('wrong number of arguments');
        const lowest = bounds.length === 2 ? checkInt(bounds[0], 1) : 1;
        const highest = checkInt(bounds.at(-1), bounds.length);
        if (lowest > highest) throw new ArgumentError(bounds.length, 'interval is empty');
        return Math.floor(fraction * ((highest - lowest + 1) | 0)) + lowest;
      },
    }),
    randomseed(seed) {
      generator.seed(checkInt(seed, 1));
      return NO_VALUES;
    },
    frexp,
    modf,
    huge: Infinity,
    pi: Math.PI,
  });
}
