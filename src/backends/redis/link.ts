// One connection, for as long as it lasts. node-redis is told never to reconnect, so it has no chance to send a
// command twice, or on a connection whose AUTH or SELECT has not been answered.

import {
  createClient,
  ErrorReply,
  TimeoutError,
  type RedisClientOptions,
  type RedisClientType,
} from '@redis/client';
import { setMaxListeners } from 'node:events';
import { isIP } from 'node:net';
import type { Argument, Command } from '../../core/backend.ts';
import { systemClock } from '../../core/clock.ts';
import { commandFailed, storeClosed, type RedstartError } from '../../core/errors.ts';
import { blockingWaitMs, isRead } from './commands.ts';
import { Deadlines, type Watched } from './deadlines.ts';
import { connectFailure, outcomeUnknown, timedOut, unavailable, type Server } from './failures.ts';
import { NO_MAPPING, toWords, type ReplyForm } from './replies.ts';

const LONGEST_PROBE_MS = 1000;

interface Call extends Watched {
  readonly name: Argument;
  readonly reject: (error: RedstartError) => void;
}

type None = Record<string, never>;
type ClientOptions = RedisClientOptions<None, None, None, 2>;

const ignore = (): void => {};

export class Link {
  readonly #server: Server;
  readonly #client: RedisClientType<None, None, None, 2>;
  /** Ends a socket that is still connecting, which node-redis's `destroy` cannot reach. */
  readonly #abort = new AbortController();
  readonly #calls = new Deadlines<Call>((call) => {
    this.#probe();
    call.reject(lostReply(call, timedOut(this.#server)));
  });
  #probing = false;
  /** Whether any call on it has missed its deadline. */
  wasLate = false;
  /** Why it ended. */
  failure: RedstartError | undefined;
  onEnd: (failure: RedstartError) => void = ignore;

  constructor(server: Server) {
    this.#server = server;
    setMaxListeners(Infinity, this.#abort.signal);
    this.#client = createClient(clientOptions(server, this.#abort.signal));
    this.#client.on('error', (error: unknown) => {
      if (this.#client.socketEpoch > 0) this.end(unavailable(server, error));
    });
  }

  /** Resolves once the server has answered a command, or the link has ended and `failure` says why. */
  async connect(withinMs: number): Promise<void> {
    const handshake = async (): Promise<void> => {
      await this.#client.connect();
      // Any other refusal, such as an ACL's, still shows that the server is there.
      await this.#client.sendCommand(['PING'], { timeout: 0 }).catch((error: unknown) => {
        if (!(error instanceof ErrorReply) || /^(NOAUTH|LOADING|DENIED|ERR max)/.test(error.message))
          throw error;
      });
    };
    try {
      await this.#within(withinMs, handshake());
    } catch (error) {
      this.end(connectFailure(this.#server, error));
    }
  }

  send<Result>(command: Command, form: ReplyForm<Result>, startedAtMs?: number): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.failure) throw this.failure;
      const { timeoutMs } = this.#server;
      const nowMs = performance.now();
      const timeout = startedAtMs === undefined ? timeoutMs : Math.ceil(startedAtMs + timeoutMs - nowMs);
      if (timeout <= 0) throw timedOut(this.#server);
      const words = toWords(command);
      const { typeMapping, convert } = form(command[0]);
      const dueAtMs = nowMs + timeout + blockingWaitMs(command);
      const call: Call = { name: command[0], reject, dueAtMs, previous: undefined, next: undefined };
      const options =
        timeout === timeoutMs && typeMapping === NO_MAPPING ? undefined : { timeout, typeMapping };
      // node-redis drops a command that is still unsent at its `timeout`, and times nothing after that.
      this.#client.sendCommand(words, options).then(
        (raw) => {
          if (this.#calls.remove(call)) resolve(convert(raw));
        },
        (error: unknown) => {
          if (this.#calls.remove(call)) reject(this.#explain(error, call));
        },
      );
      this.#calls.add(call);
    });
  }

  /** Starts or ends delivery of a channel or a pattern. */
  async listen(
    action: 'subscribe' | 'unsubscribe' | 'pSubscribe' | 'pUnsubscribe',
    name: string,
    listener: (message: Buffer, channel: Buffer) => void,
    withinMs: number,
  ): Promise<void> {
    try {
      await this.#within(withinMs, this.#client[action](name, listener, true));
    } catch (error) {
      throw error instanceof ErrorReply
        ? commandFailed(error.message)
        : (this.failure ?? unavailable(this.#server, error));
    }
  }

  /** Ends it now. What has not been sent never will be. */
  end(failure: RedstartError): void {
    if (this.failure) return;
    this.failure = failure;
    this.#client.destroy();
    this.#abort.abort();
    this.#calls.stop();
    this.onEnd(failure);
  }

  /** Ends it once the calls under way have settled. */
  async close(): Promise<void> {
    await this.#calls.emptied();
    this.end(storeClosed());
  }

  /** Ends the link, and rejects, if `work` takes longer. */
  #within<Result>(limitMs: number, work: Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const timer = systemClock.setTimer(limitMs, () => this.end(timedOut(this.#server)));
      const { signal } = this.#abort;
      const ended = (): void => {
        timer.cancel();
        reject(this.failure);
      };
      if (signal.aborted) ended();
      signal.addEventListener('abort', ended);
      void work.then(resolve, reject).then(() => {
        timer.cancel();
        signal.removeEventListener('abort', ended);
      });
    });
  }

  #explain(error: unknown, call: Call): RedstartError {
    if (error instanceof ErrorReply) return commandFailed(error.message);
    if (!(error instanceof TimeoutError))
      return lostReply(call, this.failure ?? unavailable(this.#server, error));
    this.#probe();
    return timedOut(this.#server);
  }

  /** One late reply proves little. A link that cannot answer PING either is dead, or its server is frozen. */
  #probe(): void {
    this.wasLate = true;
    if (this.#probing || this.failure) return;
    this.#probing = true;
    const limitMs = Math.min(this.#server.timeoutMs, LONGEST_PROBE_MS);
    void this.#within(limitMs, this.#client.sendCommand(['PING'], { timeout: 0 }))
      .catch(ignore)
      .then(() => (this.#probing = false));
  }
}

function lostReply({ name }: Call, failure: RedstartError): RedstartError {
  return isRead(name) ? failure : outcomeUnknown(failure);
}

function clientOptions({ endpoint, redis, timeoutMs }: Server, signal: AbortSignal): ClientOptions {
  const { host, port, tls, database } = endpoint;
  // Node sends no server name unless told to, and hosted servers route by it.
  const servername = tls && !isIP(host) ? host : undefined;
  const socket = {
    servername,
    ...redis.socket,
    host,
    port,
    tls,
    signal,
    connectTimeout: 0,
    reconnectStrategy: false,
  };
  return {
    ...redis,
    username: endpoint.username ?? redis.username,
    password: endpoint.password ?? redis.password,
    database,
    RESP: 2,
    maintNotifications: 'disabled',
    disableClientInfo: true,
    socket: socket as RedisClientOptions['socket'],
    // Every call's options are spread over these. Adding a property that way would double the cost of a call.
    commandOptions: { timeout: timeoutMs, typeMapping: NO_MAPPING },
  };
}
