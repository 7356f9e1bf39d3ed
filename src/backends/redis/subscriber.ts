import type { MessageListener } from '../../core/backend.ts';
import { hasCode } from '../../core/errors.ts';
import type { Server } from './failures.ts';
import type { Link } from './link.ts';
import { Reconnector } from './reconnector.ts';

const ACTIONS = {
  channel: { start: 'subscribe', stop: 'unsubscribe' },
  pattern: { start: 'pSubscribe', stop: 'pUnsubscribe' },
} as const;

interface Entry {
  readonly kind: keyof typeof ACTIONS;
  readonly name: string;
  readonly deliver: (message: Buffer, channel: Buffer) => void;
  readonly onResume: (() => void) | undefined;
}

/** All of a store's subscriptions, on one link that takes them up again after each loss. */
export class Subscriber {
  readonly #server: Server;
  readonly #connection: Reconnector;
  readonly #entries = new Set<Entry>();

  constructor(server: Server) {
    this.#server = server;
    this.#connection = new Reconnector(server, (link) => {
      for (const entry of this.#entries) this.#resume(link, entry);
    });
    this.#connection.logs = true;
  }

  subscribe(
    kind: Entry['kind'],
    name: string,
    listener: MessageListener,
    onResume: (() => void) | undefined,
  ): Promise<() => Promise<void>> {
    const startedAtMs = performance.now();
    const deliver: Entry['deliver'] = (message, channel) => listener(message, channel.toString());
    const entry = { kind, name, deliver, onResume };
    return this.#connection.whenUp(async (link) => {
      const leftMs = startedAtMs + this.#server.timeoutMs - performance.now();
      await link.listen(ACTIONS[kind].start, name, deliver, leftMs);
      this.#entries.add(entry);
      return () => this.#unsubscribe(entry);
    }, startedAtMs);
  }

  close(): Promise<void> {
    return this.#connection.close();
  }

  async #unsubscribe(entry: Entry): Promise<void> {
    this.#entries.delete(entry);
    const { kind, name, deliver } = entry;
    // A link that fails to answer is ended, and the subscription with it.
    await this.#connection.link
      ?.listen(ACTIONS[kind].stop, name, deliver, this.#server.timeoutMs)
      .catch(() => {});
  }

  #resume(link: Link, entry: Entry): void {
    const { kind, name, deliver, onResume } = entry;
    link.listen(ACTIONS[kind].start, name, deliver, this.#server.timeoutMs).then(
      () => (this.#entries.has(entry) ? onResume?.() : this.#unsubscribe(entry)),
      (error: unknown) => {
        // After any other failure the next link tries again.
        if (hasCode(error, 'COMMAND_FAILED')) {
          this.#server.logger.error(
            `Redstart could not subscribe to ${JSON.stringify(name)} again: ${error.message}`,
          );
        }
      },
    );
  }
}
