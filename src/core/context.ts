import type { Backend, Logger } from './backend.ts';
import type { ScriptRunner } from './batching.ts';
import type { Clock } from './clock.ts';
import type { Registry } from './registry.ts';

/** What a store shares with the patterns made from it. */
export interface Context {
  readonly backend: Backend;
  readonly scripts: ScriptRunner;
  readonly registry: Registry;
  /** Already escaped for use in keys. */
  readonly prefix: string;
  readonly timeoutMs: number;
  /** For waiting only. The time that decides anything is a script's `now`. */
  readonly clock: Clock;
  readonly logger: Logger;
  /** Fires when the store begins to close. */
  readonly closing: AbortSignal;
}
