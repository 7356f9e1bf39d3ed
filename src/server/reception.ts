import type { Socket } from 'node:net';
import { createServer as createTlsServer, type TlsOptions, type TLSSocket } from 'node:tls';
import type { Timer } from '../core/clock.ts';
import type { Engine } from '../engine/engine.ts';
import { Connection, endpoint, type ConnectionServices } from './connection.ts';
import { isLoopback } from './listeners.ts';
import type { Log } from './log.ts';
import { Outbox } from './outbox.ts';

const DENIED = '-DENIED Redstart takes connections from other machines only while a password is set.\r\n';
const FULL = '-ERR max number of clients reached\r\n';
const HANDSHAKE_MS = 10_000;
/** How long a client that is turned away gets to read why, and how many may be doing so. */
const REFUSAL_MS = 1000;
const MOST_REFUSALS = 128;
/** Linux takes no longer. */
const LONGEST_KEEPALIVE_SECONDS = 32_767;

/** The same for a TLS socket as for the socket under it. */
function endsOf({ remoteAddress, remotePort, localAddress }: Socket): string {
  return `${endpoint(remoteAddress, remotePort)} ${localAddress}`;
}

/** Decides who gets a connection, and who has kept an idle one for too long. */
export class Reception {
  private readonly engine: Engine;
  private readonly log: Log;
  private readonly services: ConnectionServices;
  private readonly connections = new Set<Connection>();
  private readonly handshakes = new Map<string, { socket: Socket; deadline: Timer }>();
  private readonly refused = new Set<Socket>();
  private idleTimer: Timer | undefined;
  private isClosed = false;

  constructor(engine: Engine, log: Log) {
    this.engine = engine;
    this.log = log;
    this.services = { engine, log, outbox: new Outbox() };
    engine.replication.isServed = true;
    engine.config.follow('timeout', () => this.closeIdle());
  }

  readonly acceptLocal = (socket: Socket): void => {
    if (this.isFull) this.refuse(socket, FULL);
    else this.admit(socket);
  };

  readonly acceptTcp = (socket: Socket): void => {
    const seconds = Math.min(this.engine.config.settings['tcp-keepalive'], LONGEST_KEEPALIVE_SECONDS);
    if (seconds > 0) socket.setKeepAlive(true, seconds * 1000);
    // The password can be taken away while the server runs.
    if (this.engine.acl.isOpen && !isLoopback(socket.remoteAddress ?? '')) this.refuse(socket, DENIED);
    else this.acceptLocal(socket);
  };

  /** Returns what accepts a socket on the TLS port. A handshake counts toward `maxclients`. */
  acceptTls(options: TlsOptions): (socket: Socket) => void {
    const secured = createTlsServer({ ...options, allowHalfOpen: true }, (socket) =>
      this.finishHandshake(socket),
    );
    secured.on('tlsClientError', (error: NodeJS.ErrnoException, socket) => {
      this.log.verbose(`Redstart: a TLS handshake failed: ${error.code ?? error.message}`);
      socket.destroy();
    });
    return (socket) => {
      const ends = endsOf(socket);
      if (this.isFull || this.handshakes.has(ends)) {
        this.engine.stats.rejectedConnections++;
        return void socket.destroy();
      }
      // Node's own timeout starts again with each byte.
      const deadline = this.engine.clock.setTimer(HANDSHAKE_MS, () => socket.destroy(), { background: true });
      this.handshakes.set(ends, { socket, deadline });
      socket.once('close', () => {
        deadline.cancel();
        if (this.handshakes.get(ends)?.socket === socket) this.handshakes.delete(ends);
      });
      secured.emit('connection', socket);
    };
  }

  /** Drops every connection. */
  async close(): Promise<void> {
    this.isClosed = true;
    this.idleTimer?.cancel();
    const holders = [...this.connections, ...this.handshakes.values()];
    const sockets = [...holders.map(({ socket }) => socket), ...this.refused];
    await Promise.all(
      sockets.map((socket) => new Promise((resolve) => socket.once('close', resolve).destroy())),
    );
  }

  private get isFull(): boolean {
    return this.connections.size + this.handshakes.size >= this.engine.config.settings.maxclients;
  }

  private finishHandshake(socket: TLSSocket): void {
    const ends = endsOf(socket);
    const handshake = this.handshakes.get(ends);
    handshake?.deadline.cancel();
    this.handshakes.delete(ends);
    // Under `tls-auth-clients optional`, a certificate may be left out, but one that is shown must be good.
    const isForged = !socket.authorized && socket.getPeerX509Certificate() !== undefined;
    if (!handshake || isForged || this.isClosed) socket.destroy();
    else this.acceptTcp(socket);
  }

  private admit(socket: Socket): void {
    const connection = new Connection(socket, this.services);
    this.connections.add(connection);
    this.log.verbose(`Redstart: accepted ${connection.address}`);
    connection.socket.once('close', () => {
      this.connections.delete(connection);
      this.log.verbose(`Redstart: closed ${connection.address}`);
    });
  }

  private refuse(socket: Socket, reply: string): void {
    this.engine.stats.rejectedConnections++;
    this.log.warnSparingly(reply, `Redstart: turned a client away with ${reply.slice(1).trim()}`);
    if (this.refused.size >= MOST_REFUSALS) return void socket.destroy();
    const timer = setTimeout(() => socket.destroy(), REFUSAL_MS).unref();
    this.refused.add(socket);
    socket.once('close', () => {
      clearTimeout(timer);
      this.refused.delete(socket);
    });
    socket
      .on('error', () => {})
      .end(reply)
      .resume();
  }

  /** Sleeps until the next client could be due, though for at least a second, since each look visits them all. */
  private closeIdle(): void {
    const { clock, config } = this.engine;
    const timeoutMs = config.settings.timeout * 1000;
    this.idleTimer?.cancel();
    if (timeoutMs === 0) return;
    const nowMs = clock.nowMs();
    let waitMs = timeoutMs;
    for (const connection of this.connections) {
      const { client } = connection;
      const leftMs = client.activeAtMs + timeoutMs - nowMs;
      if (client.subscriptions || client.isMonitor || client.kind === 'slave') continue;
      // A wait counts as activity, so that the client has time to act on its answer.
      if (client.suspension) client.activeAtMs = nowMs;
      else if (leftMs <= 0) connection.close();
      else waitMs = Math.min(waitMs, leftMs);
    }
    this.idleTimer = clock.setTimer(Math.max(waitMs, 1000), () => this.closeIdle(), { background: true });
  }
}
