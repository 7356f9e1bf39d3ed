import type { Socket } from 'node:net';
import { ByteWriter } from '../../bytes/writer.ts';
import { systemClock, type Timer } from '../../core/clock.ts';
import { RespReply } from '../../resp/resp-reply.ts';
import { endpoint } from '../clients/description.ts';
import type { Engine } from '../engine.ts';
import { Replayer } from '../replayer.ts';
import { CommandStream } from './command-stream.ts';
import { dial } from './dial.ts';
import { DiskProgress } from './disk-progress.ts';
import { loadSnapshot, readFraming } from './full-load.ts';
import { handshake } from './handshake.ts';
import { DriftError, Inbox, LinkError, type Steps } from './inbox.ts';
import type { Upstream } from './upstream.ts';

const TICK_MS = 1000;

/** One connection to a primary, from the handshake until it breaks. */
export class PrimaryLink {
  /** In real time. */
  heardAtMs: number = performance.now();
  private readonly engine: Engine;
  private readonly upstream: Upstream;
  private readonly socket: Socket;
  private readonly inbox = new Inbox();
  private readonly steps: Steps;
  private readonly disk: DiskProgress;
  private timer: Timer;
  private isBusy = false;
  private isClosed = false;

  constructor(engine: Engine, upstream: Upstream) {
    this.engine = engine;
    this.upstream = upstream;
    this.disk = new DiskProgress(engine.persistence);
    this.steps = this.run();
    this.socket = dial(engine.config.settings, upstream.address)
      .once(engine.config.settings['tls-replication'] ? 'secureConnect' : 'connect', this.proceed)
      .on('data', this.receive)
      .on('error', (error: NodeJS.ErrnoException) => this.fail(new LinkError(error.message || error.code)))
      .on('close', () => this.isBusy || this.proceed());
    this.timer = systemClock.setTimer(TICK_MS, this.tick, { background: true });
  }

  /** Tells the primary how much has been applied, and how much of that is on disk. */
  acknowledge(): void {
    if (this.upstream.state !== 'connected') return;
    const { offset } = this.engine.replication.history;
    const syncedOffset = this.disk.syncedOffset(offset);
    this.send('REPLCONF', 'ACK', String(offset), ...(syncedOffset < 0 ? [] : ['FACK', String(syncedOffset)]));
  }

  /** Undoes a load that is under way, and drops a transaction that has not ended. */
  close(): void {
    this.isClosed = true;
    this.timer.cancel();
    this.socket.destroy();
    this.steps.return();
  }

  private *run(): Steps {
    const { engine, upstream, inbox, socket } = this;
    const { replication } = engine;
    const { history, feeds } = replication;
    upstream.state = 'handshake';
    const { id, offset } = yield* handshake(engine, inbox, this.send);
    replication.failover?.end();
    if (offset !== undefined) {
      upstream.state = 'sync';
      const framing = yield* readFraming(inbox);
      feeds.disconnectAll();
      upstream.isLoading = true;
      history.databaseIndex = yield* loadSnapshot(engine, inbox, framing);
      history.restart(id, offset);
    } else if (id !== history.id) {
      history.branch(id);
      feeds.disconnectAll();
    }
    upstream.connected();
    engine.dispatcher.settle();
    const replayer = new Replayer(engine, 'master', {
      address: endpoint(socket.remoteAddress, socket.remotePort),
      localAddress: endpoint(socket.localAddress, socket.localPort),
      close: () => {
        this.close();
        upstream.retry('the link was closed at this end', true);
      },
    });
    try {
      this.acknowledge();
      yield* new CommandStream(engine, replayer).follow(inbox, () => {
        if (engine.persistence.isAppending) engine.persistence.requestSync();
        this.acknowledge();
      });
    } finally {
      replayer.close();
    }
  }

  private readonly send = (...words: string[]): void => {
    const request = new RespReply(new ByteWriter(128));
    request.texts(words);
    // A primary that asks and never reads must not fill the memory.
    if (!this.socket.writableNeedDrain) this.socket.write(request.out.take());
  };

  private readonly receive = (chunk: Buffer): void => {
    this.engine.stats.bytesReceived += chunk.length;
    this.inbox.add(chunk);
    if (!this.isBusy) this.proceed();
  };

  /** Whatever arrived before the socket closed is still applied. */
  private readonly proceed = (): void => {
    if (this.isClosed) return;
    try {
      this.isBusy = this.steps.next().value === 'busy';
    } catch (error) {
      return this.fail(error as Error);
    }
    this.heardAtMs = performance.now();
    if (this.isBusy) {
      this.socket.pause();
      setImmediate(this.proceed);
    } else if (this.socket.destroyed) this.fail(new LinkError('it closed the connection'));
    else this.socket.resume();
  };

  private readonly tick = (): void => {
    this.timer = systemClock.setTimer(TICK_MS, this.tick, { background: true });
    if (performance.now() - this.heardAtMs > this.engine.config.settings['repl-timeout'] * 1000)
      this.fail(new LinkError('it was silent for longer than repl-timeout'));
    else if (this.upstream.isLoading) this.socket.write('\n');
    else this.acknowledge();
  };

  private fail(error: Error): void {
    if (this.isClosed) return;
    this.close();
    if (error instanceof DriftError) this.upstream.halt(error.message);
    else this.upstream.retry(error.message);
  }
}
