/**
 * Functions that a coroutine can suspend. A chunk that mentions `coroutine` compiles each function to a generator,
 * behind a plain function for callers that cannot be suspended: `pcall`, metamethods, `sort` and the like.
 */
import { meter } from './budget.ts';
import { apply, callable, FRAME_SLOTS, metamethod, PendingCall } from './calls.ts';
import { LuaError } from './errors.ts';
import type { LuaFunction, LuaValue, Results } from './table.ts';

export type Steps<Outcome = Results> = Generator<readonly LuaValue[], Outcome, readonly LuaValue[]>;
type Body = (...args: LuaValue[]) => Steps<Results | PendingCall>;
type Resumable = LuaFunction & { body?: Body };

export function resumable(body: Body): LuaFunction {
  const plain: Resumable = (...args) => {
    const steps = invoke(plain, args);
    let step = steps.next();
    while (!step.done)
      step = steps.throw(new LuaError('attempt to yield across metamethod/C-call boundary', 0));
    return step.value;
  };
  plain.body = body;
  return plain;
}

/** Calls any value so that it can yield. */
export function* invoke(target: LuaValue, args: readonly LuaValue[]): Steps {
  for (;;) {
    const handler = metamethod(target, '__call');
    if (typeof handler === 'function') [target, args] = [handler, [target, ...args]];
    const plain: Resumable = callable(target);
    if (!plain.body) return apply(plain, args);
    const { stackSlots } = meter;
    meter.stackSlots += FRAME_SLOTS + args.length;
    let outcome: Results | PendingCall;
    try {
      outcome = yield* plain.body(...args);
    } finally {
      meter.stackSlots = stackSlots;
    }
    if (!(outcome instanceof PendingCall)) return outcome;
    ({ target, args } = outcome);
  }
}

/** A tail call from a generator. A library function is called at once, so that its errors get a position. */
export function* invokeTail(target: LuaValue, args: readonly LuaValue[]): Steps<Results | PendingCall> {
  if (typeof target === 'function' && (target as Resumable).body && target !== suspend) {
    return new PendingCall(target, args);
  }
  return yield* invoke(target, args);
}

/** `coroutine.yield`. */
export const suspend = resumable(function* (...values) {
  return yield values;
});
