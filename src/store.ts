import { setMaxListeners } from 'node:events';
import type { Argument, Backend, BytesReply, Logger, Reply } from './core/backend.ts';
import { ScriptRunner } from './core/batching.ts';
import { systemClock, type Clock } from './core/clock.ts';
import { refusalOf } from './core/commands.ts';
import type { Context } from './core/context.ts';
import { storeClosed } from './core/errors.ts';
import { onExpired } from './core/expiry-events.ts';
import { Registry } from './core/registry.ts';
import type { Subscription } from './core/subscription.ts';
import { Topic } from './core/topic.ts';
import { runTransaction, type Transaction } from './core/transaction.ts';
import { Limiter, type LimiterOptions } from './patterns/limiter/index.ts';

/** @internal A store's options, checked and filled in. */
export interface StoreSettings {
  prefix: string;
  timeoutMs: number;
  clock: Clock;
  logger: Logger;
}

/** @internal */
export const DEFAULT_SETTINGS: StoreSettings = {
  prefix: 'rs',
  timeoutMs: 5000,
  clock: systemClock,
  logger: console,
};

/**
 * The way to one database, embedded or on a server: plain commands, and the patterns built on them.
 * Get one from `open()` and share it across the process.
 */
export class Store implements AsyncDisposable {
  readonly #backend: Backend;
  readonly #context: Context;
  readonly #closing = new AbortController();
  #closed: Promise<void> | undefined;

  /** @internal The store owns the backend, and closes it. */
  constructor(backend: Backend, settings: Partial<StoreSettings> = {}) {
    const {
      prefix = DEFAULT_SETTINGS.prefix,
      timeoutMs = DEFAULT_SETTINGS.timeoutMs,
      clock = DEFAULT_SETTINGS.clock,
      logger = DEFAULT_SETTINGS.logger,
    } = settings;
    const closing = this.#closing.signal;
    setMaxListeners(Infinity, closing);
    const scripts = new ScriptRunner(backend, timeoutMs);
    const registry = new Registry(backend, prefix, logger);
    this.#backend = backend;
    this.#context = { backend, scripts, registry, prefix, timeoutMs, clock, logger, closing };
  }

  /**
   * Runs one Redis command. Keys get no prefix, and the reply has RESP2's shapes.
   *
   * @example
   * await store.call('HSET', 'user:1', 'name', 'Ada');
   */
  call(name: string, ...args: Argument[]): Promise<Reply>;
  call(...command: Argument[]): Promise<Reply> {
    const refusal = this.#closed ? storeClosed() : refusalOf(command);
    return refusal ? Promise.reject(refusal) : this.#backend.call(command);
  }

  /** Like `call`, with stored strings returned as bytes. */
  callBytes(name: string, ...args: Argument[]): Promise<BytesReply>;
  callBytes(...command: Argument[]): Promise<BytesReply> {
    const refusal = this.#closed ? storeClosed() : refusalOf(command);
    return refusal ? Promise.reject(refusal) : this.#backend.callBytes(command);
  }

  /**
   * Runs `body`, then the commands it queued as one atomic step, and resolves to what `body` returned.
   * If one of `keys` changed meanwhile, nothing runs and `body` is called again.
   *
   * @example
   * await store.transaction(['balance'], async (tx) => {
   *   const balance = Number(await tx.call('GET', 'balance'));
   *   tx.queue('SET', 'balance', balance - 1);
   * });
   */
  transaction<Result>(
    keys: readonly Argument[],
    body: (tx: Transaction) => Result | Promise<Result>,
  ): Promise<Result> {
    return this.#closed ? Promise.reject(storeClosed()) : runTransaction(this.#context, keys, body);
  }

  /** A named channel for values. */
  topic<Value = unknown>(name: string): Topic<Value> {
    return new Topic(this.#context, name);
  }

  /**
   * Calls `listener` with each key that matches the glob `pattern` as it expires. Best effort: an event is
   * lost if this process is not connected when it happens.
   *
   * @example
   * await store.onExpired('order:*', (key) => console.log(key));
   */
  onExpired(pattern: string, listener: (key: string) => unknown): Promise<Subscription> {
    return onExpired(this.#context, pattern, listener);
  }

  /**
   * A rate limiter. Handles with the same name share their counts, in every process.
   *
   * @example
   * const likes = store.limiter('likes', { limit: 5, per: '10s', ban: '20s' });
   * const { allowed, retryAfterMs } = await likes.take(userId);
   */
  limiter(name: string, options: LimiterOptions): Limiter {
    return new Limiter(this.#context, name, options);
  }

  /** Refuses new calls, lets those under way settle within `timeout`, and frees everything. */
  close(): Promise<void> {
    if (!this.#closed) {
      this.#closed = this.#context.scripts.close().then(() => this.#backend.close());
      this.#closing.abort(storeClosed());
    }
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
