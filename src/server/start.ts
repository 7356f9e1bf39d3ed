import type { AddressInfo } from 'node:net';
import { resolve } from 'node:path';
import { EmbeddedBackend } from '../backends/embedded/index.ts';
import type { Clock } from '../core/clock.ts';
import { invalidArgument } from '../core/errors.ts';
import { lastNamed, statementsOf, type Statement } from '../engine/config/statements.ts';
import { Engine } from '../engine/engine.ts';
import { Store } from '../store.ts';
import { ConfReader } from './conf-file.ts';
import { rewriteConf } from './conf-rewrite.ts';
import { endpoint } from './connection.ts';
import { pathIn, rewriteUntilSettled, withDefaultDir, writePidFile } from './files.ts';
import { isLoopback, Listeners, parseBind } from './listeners.ts';
import { Log, type ServerLogger } from './log.ts';
import { Reception } from './reception.ts';
import { tlsOptions } from './tls.ts';
import { userLines } from './users.ts';

export interface Server extends AsyncDisposable {
  /** Of the plain port, or else the TLS port, or else `unix://` and the socket's path. It never holds the password. */
  readonly url: string;
  /** The port in `url`, or 0. */
  readonly port: number;
  /** The same data, reached in process. */
  readonly store: Store;
  /** Stops listening, disconnects every client and frees the data. It rejects if the data could not be put on disk. */
  close(): Promise<void>;
  /** Resolves once it has stopped, through `close` or a client's SHUTDOWN. */
  readonly closed: Promise<void>;
}

export interface StartOptions {
  configFile?: string;
  /** Flags or options, which win over the file. */
  overrides: readonly Statement[];
  /** Wins over both. Its 0 always asks for a free port. */
  port?: number;
  /** Wins over both. */
  dir?: string;
  /** The folder to use if none is given, unless both the AOF and snapshots are turned off. */
  defaultDir?: string;
  clock?: Clock;
  logger: ServerLogger;
}

interface Endpoint {
  readonly url: string;
  readonly port: number;
}

function reachedAt(scheme: string, { address, port }: AddressInfo): Endpoint {
  const host = address.replace(/^::$/, '::1').replace(/^0\.0\.0\.0$/, '127.0.0.1');
  return { url: `${scheme}://${endpoint(host, port)}`, port };
}

/** In a file, `port 0` turns TCP off. Elsewhere it does so only beside another listener. */
function wantsFreePort(
  { config: { settings } }: Engine,
  statements: readonly Statement[],
  port?: number,
): boolean {
  if (settings.port !== 0) return false;
  if (port === 0) return true;
  const isFromFile = lastNamed(statements, 'port')?.place !== undefined;
  return !isFromFile && settings['tls-port'] === 0 && settings.unixsocket === '';
}

async function listen(
  engine: Engine,
  listeners: Listeners,
  reception: Reception,
  isPortFree: boolean,
): Promise<Endpoint[]> {
  const { settings } = engine.config;
  const hasPort = settings.port !== 0 || isPortFree;
  const hasTls = settings['tls-port'] !== 0;
  const addresses = hasPort || hasTls ? parseBind(settings.bind) : [];
  const exposed = addresses.find(({ host }) => !isLoopback(host));
  if (exposed && engine.acl.isOpen) {
    throw invalidArgument(
      `Set 'requirepass' before listening on ${exposed.host}, which other machines can reach`,
    );
  }
  const acceptTls = hasTls && reception.acceptTls(tlsOptions(settings));
  const endpoints: Endpoint[] = [];
  if (hasPort) {
    endpoints.push(reachedAt('redis', await listeners.onPort(addresses, settings.port, reception.acceptTcp)));
    engine.config.update(new Map([['port', endpoints[0].port]]));
  }
  if (acceptTls)
    endpoints.push(reachedAt('rediss', await listeners.onPort(addresses, settings['tls-port'], acceptTls)));
  if (settings.unixsocket !== '') {
    const path = pathIn(settings.dir, settings.unixsocket);
    await listeners.onPath(path, settings.unixsocketperm, reception.acceptLocal);
    endpoints.push({ url: `unix://${path}`, port: 0 });
  }
  if (endpoints.length === 0)
    throw invalidArgument("With 'port 0', set 'tls-port' or 'unixsocket' to listen on");
  return endpoints;
}

function allowRewrite(engine: Engine, file: string, unsaved: readonly string[]): void {
  const { config } = engine;
  const usersAtStart = userLines(engine);
  config.rewrite = () =>
    rewriteUntilSettled(file, () =>
      rewriteConf(file, { config, users: userLines(engine), usersAtStart, unsaved }),
    );
}

/** What `serve()` and the command line share. If it fails, nothing is left listening. */
export async function startServer({
  configFile,
  overrides,
  port,
  dir,
  defaultDir,
  clock,
  logger,
}: StartOptions): Promise<Server> {
  const reader = new ConfReader();
  if (configFile !== undefined) reader.addFile(configFile);
  reader
    .add(overrides)
    .add(statementsOf({ ...(port !== undefined && { port }), ...(dir !== undefined && { dir }) }));
  const statements =
    defaultDir === undefined ? reader.statements : withDefaultDir(reader.statements, defaultDir);
  const log = new Log(logger);
  const engine = new Engine({ config: statements, clock, logger: log });
  const { config } = engine;
  const { settings } = config;
  log.configure(settings, settings.logfile === '' ? undefined : pathIn(settings.dir, settings.logfile));
  const isPortFree = wantsFreePort(engine, statements, port);

  const reception = new Reception(engine, log);
  const listeners = new Listeners(settings['tcp-backlog'], (error) =>
    log.warnSparingly('accept', `Redstart: ${error.message}`),
  );
  const store = new Store(new EmbeddedBackend(engine), { clock, logger: log });
  const stop = async (): Promise<void> => {
    const stopped = listeners.close();
    await store.close();
    try {
      await engine.stop();
    } finally {
      // The outbox sends what has been answered in this turn.
      await new Promise(setImmediate);
      await Promise.all([reception.close(), stopped]);
    }
  };
  let endpoints: Endpoint[];
  try {
    engine.defineUsers();
    if (configFile !== undefined) allowRewrite(engine, resolve(configFile), isPortFree ? ['port'] : []);
    await engine.persistence.open();
    endpoints = await listen(engine, listeners, reception, isPortFree);
    engine.replication.start();
  } catch (error) {
    // Nothing has changed, so there is nothing to save.
    await engine.persistence.finish(false, true);
    await stop();
    throw error;
  }

  config.report(log);
  const removePidFile =
    settings.pidfile === '' ? undefined : writePidFile(pathIn(settings.dir, settings.pidfile), log);
  log.notice(`Redstart is ready at ${endpoints.map(({ url }) => url).join(' and ')}`);
  let closing: Promise<void> | undefined;
  let onClosed: () => void;
  const closed = new Promise<void>((resolve) => (onClosed = resolve));
  const close = (): Promise<void> =>
    (closing ??= stop().finally(() => {
      removePidFile?.();
      log.notice('Redstart has stopped');
      onClosed();
    }));
  engine.onShutdown = () => void close().catch((error: Error) => log.error(`Redstart: ${error.message}`));
  return { ...endpoints[0], store, close, closed, [Symbol.asyncDispose]: close };
}
