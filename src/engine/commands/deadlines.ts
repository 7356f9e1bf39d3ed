import { addInt64, toInt64, type Int64 } from '../../bytes/integer.ts';
import type { Slice } from '../../bytes/slice.ts';
import type { Context } from '../context.ts';
import { failure, type CommandError } from '../errors.ts';
import { exactInteger } from './arguments.ts';

/** How a time is given, by the name of SET's option for it. */
export type TimeUnit = 'ex' | 'px' | 'exat' | 'pxat';

function invalidTime(commandName: string): CommandError {
  return failure(`invalid expire time in '${commandName}' command`);
}

/** The time in milliseconds since the epoch. It may be in the past. */
export function toDeadline(ctx: Context, amount: Int64, unit: TimeUnit, commandName: string): Int64 {
  let ms: Int64 | undefined = amount;
  if (unit === 'ex' || unit === 'exat') {
    ms =
      typeof amount === 'number' && Math.abs(amount) < 9e12 ? amount * 1000 : toInt64(BigInt(amount) * 1000n);
  }
  if (ms !== undefined && (unit === 'ex' || unit === 'px')) ms = addInt64(ms, ctx.nowMs);
  if (ms === undefined) throw invalidTime(commandName);
  return ms;
}

/** For SET and its kin, which take only a positive amount. */
export function positiveDeadline(ctx: Context, arg: Slice, unit: TimeUnit, commandName: string): Int64 {
  const amount = exactInteger(arg);
  if (amount <= 0) throw invalidTime(commandName);
  return toDeadline(ctx, amount, unit, commandName);
}
