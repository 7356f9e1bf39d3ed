// What a store tells `diagnostics_channel`. No event holds a key, a value or a credential, and none is built
// unless its channel has a subscriber.

import { channel, type Channel } from 'node:diagnostics_channel';
import type { RedstartError } from './errors.ts';

/** A change in a store's way to a primary. Also published on `redstart:connection`. */
export interface ConnectionEvent {
  /** `retired`: that server is no longer a primary, and its calls go to another. */
  type: 'connected' | 'disconnected' | 'retired';
  /** `host:port`. */
  address: string;
  /** Why it is disconnected. */
  error?: RedstartError;
}

export const connectionChannel = channel('redstart:connection');
/** `{ address, name, durationMs, error }` for each command sent to a server. */
export const commandChannel = channel('redstart:command');
/** `{ calls, durationMs, error }` for each batch of a pattern's calls. */
export const batchChannel = channel('redstart:batch');
/** `{ reason }` for each command or batch that is sent again. */
export const retryChannel = channel('redstart:retry');

/** Publishes `facts` once `work` has settled, with how long that took and its error. */
export function publishOutcome(target: Channel, facts: object, work: Promise<unknown>): void {
  const startedAtMs = performance.now();
  const publish = (error?: unknown): void =>
    target.publish({ ...facts, durationMs: performance.now() - startedAtMs, error });
  work.then(() => publish(), publish);
}

export function publishRetry(reason: string): void {
  if (retryChannel.hasSubscribers) retryChannel.publish({ reason });
}
