import type { Logger } from '../../core/backend.ts';
import { connectionChannel, type ConnectionEvent } from '../../core/events.ts';

/** Passes connection events to the logger, a store's listeners and `diagnostics_channel`. */
export class Reporter {
  readonly #logger: Logger;
  readonly #listeners = new Set<(event: ConnectionEvent) => void>();
  readonly #disconnected = new Set<string>();
  /** A store that is still opening reports failures by rejecting. */
  logs = false;

  constructor(logger: Logger) {
    this.#logger = logger;
  }

  watch(listener: (event: ConnectionEvent) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  readonly report = (event: ConnectionEvent): void => {
    const line = this.#describe(event);
    // Later, so that what a listener does cannot meet a change half made.
    queueMicrotask(() => {
      if (connectionChannel.hasSubscribers) connectionChannel.publish(event);
      for (const listener of this.#listeners) listener(event);
    });
    if (line && this.logs) this.#logger.warn(line);
  };

  #describe({ type, address, error }: ConnectionEvent): string | undefined {
    const wasDisconnected = this.#disconnected.delete(address);
    if (type === 'retired') return `Redstart is leaving ${address}, which is no longer a primary`;
    if (type === 'connected')
      return wasDisconnected ? `Redstart is connected to ${address} again` : undefined;
    this.#disconnected.add(address);
    return `Redstart is reconnecting. ${error!.message}`;
  }
}
