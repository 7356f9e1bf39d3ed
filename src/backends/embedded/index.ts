import type {
  Backend,
  BytesReply,
  Command,
  Logger,
  MessageListener,
  PrivateConnection,
  Reply,
} from '../../core/backend.ts';
import type { Clock } from '../../core/clock.ts';
import { invalidArgument, storeClosed } from '../../core/errors.ts';
import { promptScheduler } from '../../core/schedule.ts';
import type { Directives } from '../../engine/config/statements.ts';
import { Engine } from '../../engine/engine.ts';
import { keepAlive, Session } from './session.ts';

/** A store's way to an engine in this process. A call has run by the time that its promise is returned. */
export class EmbeddedBackend implements Backend {
  readonly database = 0;
  readonly scheduleFlush: (flush: () => void) => void = promptScheduler();
  private readonly engine: Engine;
  private readonly onClose: () => void;
  private shared: Session;
  /** The sessions with a job of their own, each with what else its end must stop. */
  private readonly others = new Map<Session, (() => void) | undefined>();
  private isClosed = false;

  constructor(engine: Engine, onClose: () => void = () => {}) {
    this.engine = engine;
    this.onClose = onClose;
    this.shared = new Session(engine);
  }

  call(command: Command): Promise<Reply> {
    return this.run(command, false) as Promise<Reply>;
  }

  callBytes(command: Command): Promise<BytesReply> {
    return this.run(command, true);
  }

  async lease(): Promise<PrivateConnection> {
    const session = this.openSession();
    // A command that waits holds up those behind it, as it would on a socket.
    let last: Promise<unknown> = Promise.resolve();
    const run = (command: Command, wantsBytes: boolean): Promise<BytesReply> => {
      const reply = last.then(() => session.run(command, wantsBytes));
      last = reply.catch(() => {});
      return reply;
    };
    return {
      call: (command) => run(command, false) as Promise<Reply>,
      callBytes: (command) => run(command, true),
      release: () => this.closeSession(session),
    };
  }

  async subscribe(
    kind: 'channel' | 'pattern',
    name: string,
    listener: MessageListener,
  ): Promise<() => Promise<void>> {
    const session = this.openSession();
    this.others.set(session, keepAlive());
    session.onPush = (message) => {
      const [channel, payload] = (message as Buffer[]).slice(-2);
      queueMicrotask(() => this.others.has(session) && listener(payload, channel.toString()));
    };
    await session.run([kind === 'channel' ? 'SUBSCRIBE' : 'PSUBSCRIBE', name], false);
    return async () => this.closeSession(session);
  }

  async close(): Promise<void> {
    if (this.isClosed) return;
    this.isClosed = true;
    this.shared.close();
    for (const session of this.others.keys()) this.closeSession(session);
    this.onClose();
  }

  private run(command: Command, wantsBytes: boolean): Promise<BytesReply> {
    const session = this.shared;
    const reply = session.run(command, wantsBytes);
    return session.isWaiting ? this.setAside(session, reply) : reply;
  }

  /** A command that waits keeps its session, and later calls get a new one. */
  private setAside(session: Session, reply: Promise<BytesReply>): Promise<BytesReply> {
    this.others.set(session, undefined);
    this.shared = new Session(this.engine);
    return reply.finally(() => this.closeSession(session));
  }

  private openSession(): Session {
    if (this.isClosed) throw storeClosed();
    const session = new Session(this.engine);
    this.others.set(session, undefined);
    return session;
  }

  private closeSession(session: Session): void {
    this.others.get(session)?.();
    this.others.delete(session);
    session.close();
  }
}

export interface EmbeddedOptions {
  /** The folder that keeps the data, made if need be. Without one, no file is touched. */
  dir?: string;
  config?: Directives;
  clock?: Clock;
  logger?: Logger;
}

/** A backend with a private engine, which ends with it. Await it: a folder's data has to be loaded. */
export function openEmbedded(options: EmbeddedOptions & { dir?: undefined }): Backend;
export function openEmbedded(options: EmbeddedOptions): Backend | Promise<Backend>;
export function openEmbedded({ dir, config, clock, logger }: EmbeddedOptions): Backend | Promise<Backend> {
  if (dir !== undefined) throw invalidArgument('This build keeps no data on disk');
  const engine = new Engine({ config, clock, logger });
  try {
    engine.defineUsers();
  } catch (error) {
    engine.close();
    throw error;
  }
  engine.config.report(engine.logger);
  engine.replication.start();
  return new EmbeddedBackend(engine, () => engine.close());
}
