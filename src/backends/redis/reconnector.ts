import { storeClosed, type RedstartError } from '../../core/errors.ts';
import { addressOf, mayPass, timedOut, type Server } from './failures.ts';
import { Link } from './link.ts';

const FIRST_PAUSE_MS = 25;
const LONGEST_PAUSE_MS = 1000;

interface Waiter {
  readonly timer: NodeJS.Timeout;
  use(link: Link): void;
  fail(error: RedstartError): void;
}

/** Keeps one link up. Work that arrives while there is none waits here, in order, and is not sent once late. */
export class Reconnector {
  readonly #server: Server;
  readonly #onLink: ((link: Link) => void) | undefined;
  readonly #waiters = new Set<Waiter>();
  #connecting: Link | undefined;
  #retry: NodeJS.Timeout | undefined;
  #failures = 0;
  #lastFailure: RedstartError | undefined;
  #closed = false;
  /** Set while a link is up. */
  link: Link | undefined;
  /** Resolves when the first attempt to connect has ended, to its failure if it had one. */
  readonly firstAttempt: Promise<RedstartError | undefined>;
  /** Whether to log losses. A store that is still opening reports them by rejecting. */
  logs = false;

  /** `onLink` sees each new link before any waiting work does. */
  constructor(server: Server, onLink?: (link: Link) => void) {
    this.#server = server;
    this.#onLink = onLink;
    this.firstAttempt = this.#connect();
  }

  /** Calls `use` as soon as there is a link, unless the deadline of a call made at `startedAtMs` comes first. */
  whenUp<Result>(use: (link: Link) => Promise<Result>, startedAtMs: number): Promise<Result> {
    if (this.#closed) return Promise.reject(storeClosed());
    if (this.link) return use(this.link);
    return new Promise((resolve, reject) => {
      const expire = (): void => {
        this.#waiters.delete(waiter);
        reject(this.#lastFailure ?? timedOut(this.#server));
      };
      const leftMs = Math.ceil(startedAtMs + this.#server.timeoutMs - performance.now());
      const timer = setTimeout(expire, Math.max(1, leftMs));
      const waiter: Waiter = { timer, use: (link) => resolve(use(link)), fail: reject };
      this.#waiters.add(waiter);
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#retry);
    for (const waiter of this.#takeWaiters()) waiter.fail(storeClosed());
    this.#connecting?.end(storeClosed());
    const { link } = this;
    this.link = undefined;
    await link?.close();
  }

  async #connect(): Promise<RedstartError | undefined> {
    const link = new Link(this.#server);
    this.#connecting = link;
    await link.connect(this.#server.timeoutMs);
    if (link.failure) {
      this.#lost(link.failure);
      return link.failure;
    }
    if (this.logs && this.#lastFailure) {
      this.#server.logger.warn(`Redstart is connected to ${addressOf(this.#server)} again`);
    }
    this.#connecting = undefined;
    this.#failures = 0;
    this.#lastFailure = undefined;
    this.link = link;
    link.onEnd = (failure) => this.#lost(failure);
    this.#onLink?.(link);
    for (const waiter of this.#takeWaiters()) waiter.use(link);
    return undefined;
  }

  #lost(failure: RedstartError): void {
    this.link = undefined;
    if (this.#closed) return;
    const longestMs = Math.min(
      LONGEST_PAUSE_MS,
      this.#server.timeoutMs / 4,
      FIRST_PAUSE_MS * 2 ** this.#failures++,
    );
    this.#retry = setTimeout(() => void this.#connect(), longestMs * (0.5 + Math.random() / 2));
    const isNews = failure.code !== this.#lastFailure?.code;
    this.#lastFailure = failure;
    if (!mayPass(failure)) for (const waiter of this.#takeWaiters()) waiter.fail(failure);
    if (this.logs && isNews) this.#server.logger.warn(`Redstart is reconnecting. ${failure.message}`);
  }

  #takeWaiters(): Waiter[] {
    const waiters = [...this.#waiters];
    this.#waiters.clear();
    for (const { timer } of waiters) clearTimeout(timer);
    return waiters;
  }
}
