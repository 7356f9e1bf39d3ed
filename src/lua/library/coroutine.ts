import { meter, spend } from '../runtime/budget.ts';
import { readOnlyTable } from '../runtime/builtins.ts';
import { append, caughtValue } from '../runtime/calls.ts';
import { ArgumentError, LuaError } from '../runtime/errors.ts';
import { toText } from '../runtime/operators.ts';
import { invoke, suspend, type Steps } from '../runtime/resumable.ts';
import { Opaque, type LuaFunction, type LuaValue } from '../runtime/table.ts';

/** Resuming puts every suspended call back on the stack, and nothing counts those again. */
const RESUME_SLOTS = 4096;

let running: Coroutine | undefined;

class Coroutine extends Opaque {
  status: 'suspended' | 'running' | 'normal' | 'dead' = 'suspended';
  private readonly body: LuaFunction;
  private steps: Steps | undefined = undefined;

  constructor(body: LuaValue) {
    super('thread');
    if (typeof body !== 'function') throw new ArgumentError(1, 'Lua function expected');
    this.body = body;
  }

  resume(args: LuaValue[]): LuaValue[] {
    if (this.status !== 'suspended') return [false, `cannot resume ${this.status} coroutine`];
    spend(64);
    const resumer = running;
    const { stackSlots } = meter;
    let isDone = true;
    try {
      if (resumer) resumer.status = 'normal';
      this.status = 'running';
      // oxlint-disable-next-line typescript/no-this-alias
      running = this;
      meter.stackSlots += RESUME_SLOTS;
      const step = (this.steps ??= invoke(this.body, args)).next(args);
      isDone = step.done === true;
      return append([true], step.value);
    } catch (thrown) {
      return [false, caughtValue(thrown)];
    } finally {
      this.status = isDone ? 'dead' : 'suspended';
      if (resumer) resumer.status = 'running';
      running = resumer;
      meter.stackSlots = stackSlots;
    }
  }
}

function checkCoroutine(value: LuaValue): Coroutine {
  if (value instanceof Coroutine) return value;
  throw new ArgumentError(1, 'coroutine expected');
}

export const COROUTINE_LIBRARY = readOnlyTable({
  create: (body) => new Coroutine(body),
  resume: (coroutine, ...args) => checkCoroutine(coroutine).resume(args),
  running: () => running,
  status: (coroutine) => checkCoroutine(coroutine).status,
  yield: suspend,
  wrap(body) {
    const coroutine = new Coroutine(body);
    return (...args) => {
      const [isOk, ...values] = coroutine.resume(args);
      if (isOk) return values;
      throw new LuaError(toText(values[0]) ?? values[0], toText(values[0]) === undefined ? 0 : 1);
    };
  },
});
