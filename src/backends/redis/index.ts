import type {
  Backend,
  BytesReply,
  Command,
  Logger,
  MessageListener,
  PrivateConnection,
  Reply,
} from '../../core/backend.ts';
import { storeClosed } from '../../core/errors.ts';
import { blockingWaitMs } from './commands.ts';
import { mayPass, type Server } from './failures.ts';
import type { Link } from './link.ts';
import { checkRedisOptions, type Endpoint, type RedisOptions } from './options.ts';
import { Pool } from './pool.ts';
import { Reconnector } from './reconnector.ts';
import { asBytes, asText, type ReplyForm } from './replies.ts';
import { Subscriber } from './subscriber.ts';

/** Connects to one server, trying for up to `timeoutMs`. A refusal that trying again cannot cure rejects at once. */
export async function openRedis(
  endpoint: Endpoint,
  options: { redis?: RedisOptions; logger: Logger; timeoutMs: number; requireServer: boolean },
): Promise<Backend> {
  const { redis = {}, logger, timeoutMs, requireServer } = options;
  checkRedisOptions(endpoint, redis);
  const server = { endpoint, redis, logger, timeoutMs };
  const startedAtMs = performance.now();
  const shared = new Reconnector(server);
  try {
    const failure = await shared.firstAttempt;
    if (failure && !mayPass(failure)) throw failure;
    if (requireServer) await shared.whenUp(async () => {}, startedAtMs);
    else if (failure) logger.warn(`Redstart is connecting in the background. ${failure.message}`);
  } catch (error) {
    await shared.close();
    throw error;
  }
  shared.logs = true;
  return new RedisBackend(server, shared);
}

class RedisBackend implements Backend {
  readonly database: number;
  readonly #server: Server;
  readonly #shared: Reconnector;
  readonly #pool: Pool;
  #subscriber: Subscriber | undefined;
  #closed = false;

  constructor(server: Server, shared: Reconnector) {
    this.database = server.endpoint.database;
    this.#server = server;
    this.#shared = shared;
    this.#pool = new Pool(server);
  }

  call(command: Command, startedAtMs?: number): Promise<Reply> {
    return this.#send(command, asText, startedAtMs);
  }

  callBytes(command: Command, startedAtMs?: number): Promise<BytesReply> {
    return this.#send(command, asBytes, startedAtMs);
  }

  async lease(): Promise<PrivateConnection> {
    const leasedAtMs = performance.now();
    // The shared link knows when the server is back, so an outage costs no storm of connections.
    const { link, release } = await this.#shared.whenUp(
      () => this.#pool.forTransaction(leasedAtMs),
      leasedAtMs,
    );
    return {
      call: (command, startedAtMs) => link.send(command, asText, startedAtMs),
      callBytes: (command, startedAtMs) => link.send(command, asBytes, startedAtMs),
      release,
    };
  }

  subscribe(
    kind: 'channel' | 'pattern',
    name: string,
    listener: MessageListener,
    onResume?: () => void,
  ): Promise<() => Promise<void>> {
    if (this.#closed) return Promise.reject(storeClosed());
    return (this.#subscriber ??= new Subscriber(this.#server)).subscribe(kind, name, listener, onResume);
  }

  scheduleFlush(flush: () => void, lone: boolean): void {
    // node-redis writes at the end of the turn. Handed a command then, it waits for the end of the next.
    if (lone) void Promise.resolve().then(flush);
    else setImmediate(flush);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([this.#shared.close(), this.#pool.close(), this.#subscriber?.close()]);
  }

  #send<Result>(command: Command, form: ReplyForm<Result>, startedAtMs: number | undefined): Promise<Result> {
    const { link } = this.#shared;
    const blocks = blockingWaitMs(command) > 0;
    if (link && !blocks) return link.send(command, form, startedAtMs);
    const sinceMs = startedAtMs ?? performance.now();
    const send = (on: Link): Promise<Result> => on.send(command, form, sinceMs);
    return this.#shared.whenUp(blocks ? () => this.#pool.forBlocking(send, sinceMs) : send, sinceMs);
  }
}
