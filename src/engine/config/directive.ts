import type { Format } from './formats.ts';

export interface Directive<Value> {
  readonly format: Format<Value>;
  readonly initial: Value;
  /** Its name in older releases of Redis. */
  readonly alias?: string;
  /** Whether it is settled at start-up. */
  readonly isFixed?: boolean;
  /** Whether it is a path that Redis lets some clients change. Here none may. */
  readonly isProtected?: boolean;
}

export function directive<Value>(
  format: Format<Value>,
  initial: NoInfer<Value>,
  options?: Omit<Directive<Value>, 'format' | 'initial'>,
): Directive<Value> {
  return { format, initial, ...options };
}

export const FIXED = { isFixed: true };
export const PROTECTED = { isProtected: true };
export const MB = 2 ** 20;
