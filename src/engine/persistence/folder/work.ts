import { setImmediate as nextTurn } from 'node:timers/promises';

/** Something slow, which has not begun. It can be done while the caller waits, or off the event loop. */
export interface Wait {
  now(): void;
  soon(): Promise<void>;
}

/** A job that is written once, for SAVE that blocks and for BGSAVE that does not. */
export type Work<Result = void> = Generator<Wait, Result, void>;

export const NEXT_TURN: Wait = { now() {}, soon: () => nextTurn() };

export function doNow<Result>(work: Work<Result>): Result {
  let step = work.next();
  while (!step.done) {
    try {
      step.value.now();
    } catch (error) {
      step = work.throw(error);
      continue;
    }
    step = work.next();
  }
  return step.value;
}

export async function doSoon<Result>(work: Work<Result>): Promise<Result> {
  let step = work.next();
  while (!step.done) {
    step = await step.value.soon().then(
      () => work.next(),
      (error: unknown) => work.throw(error),
    );
  }
  return step.value;
}

/** For work whose failure does no harm, or is heard of in another way. */
export function* regardless(work: Work): Work {
  try {
    yield* work;
  } catch {
    // A file that could not be cleared away is removed at the next start.
  }
}
