import { once } from 'node:events';
import type { AddressInfo, Socket } from 'node:net';
import { EmbeddedBackend } from '../backends/embedded/index.ts';
import type { Logger } from '../core/backend.ts';
import type { Clock } from '../core/clock.ts';
import { invalidArgument } from '../core/errors.ts';
import { checkOptions } from '../core/options.ts';
import type { ConfigInput } from '../engine/config/config.ts';
import { Engine } from '../engine/engine.ts';
import { Store } from '../store.ts';
import { Connection } from './connection.ts';
import { isLoopback, listen, parseBind } from './listeners.ts';
import { Outbox } from './outbox.ts';

export interface ServeOptions {
  /** Default 6379. With 0, the system chooses a free one. */
  port?: number;
  /** Redis directives, such as `{ bind: '0.0.0.0', requirepass: secret }`. */
  config?: ConfigInput;
  /** See `manualClock`. */
  clock?: Clock;
  /** Hears of clients that were cut off, and of internal errors. Default `console`. */
  logger?: Logger;
}

export interface Server extends AsyncDisposable {
  /** It never holds the password. */
  readonly url: string;
  readonly port: number;
  /** The same data, reached in process. */
  readonly store: Store;
  /** Stops listening, disconnects every client and frees the data. */
  close(): Promise<void>;
}

const DENIED = '-DENIED Redstart takes connections from other machines only while a password is set.\r\n';

/**
 * Starts a server that any Redis client can use. It listens on 127.0.0.1, and on other addresses only with
 * a password.
 *
 * @example
 * await using server = await serve({ port: 0 });
 * const client = new Redis(server.url);
 */
export async function serve(options: ServeOptions = {}): Promise<Server> {
  checkOptions('serve()', options, ['port', 'config', 'clock', 'logger']);
  const { port: wantedPort, config, clock, logger } = options;
  const engine = new Engine({
    config: wantedPort === undefined ? config : { ...config, port: wantedPort },
    clock,
    logger,
  });
  const { settings } = engine.config;
  const addresses = parseBind(settings.bind);
  const exposed = addresses.find(({ host }) => !isLoopback(host));
  if (exposed && settings.requirepass === '') {
    throw invalidArgument(
      `Set 'requirepass' before listening on ${exposed.host}, which other machines can reach`,
    );
  }

  const outbox = new Outbox();
  const sockets = new Set<Socket>();
  const listeners = await listen(addresses, settings.port, (socket) => {
    sockets.add(socket.once('close', () => sockets.delete(socket)));
    // The password can be taken away while the server runs.
    if (settings.requirepass !== '' || isLoopback(socket.remoteAddress ?? ''))
      new Connection(socket, engine, outbox);
    else socket.on('error', () => {}).end(DENIED, () => socket.destroy());
  });
  for (const listener of listeners)
    listener.on('error', (error) => engine.logger.warn(`Redstart: ${error.message}`));
  const { address, family, port } = listeners[0].address() as AddressInfo;
  engine.config.update(new Map([['port', port]]));

  const store = new Store(new EmbeddedBackend(engine), { clock, logger });
  const shutDown = async (): Promise<void> => {
    const stopped = listeners.map((listener) => once(listener.close(), 'close'));
    await store.close();
    engine.close();
    // The outbox sends what has been answered in this turn.
    await new Promise(setImmediate);
    for (const socket of sockets) socket.destroy();
    await Promise.all(stopped);
  };
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => (closed ??= shutDown());
  const host =
    family === 'IPv6' ? `[${address.replace(/^::$/, '::1')}]` : address.replace('0.0.0.0', '127.0.0.1');
  return { url: `redis://${host}:${port}`, port, store, close, [Symbol.asyncDispose]: close };
}
