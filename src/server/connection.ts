import { isIPv6, type Socket } from 'node:net';
import { ByteWriter } from '../bytes/writer.ts';
import type { Client, Link } from '../engine/clients/client.ts';
import type { Engine } from '../engine/engine.ts';
import type { Reply } from '../resp/reply.ts';
import { ProtocolError, RequestParser, type RequestLimits } from '../resp/request-parser.ts';
import { RespReply } from '../resp/resp-reply.ts';
import type { Outbox } from './outbox.ts';

/** With this much output unsent, a client's commands wait. It also bounds how long one client holds a turn. */
const CONGESTION_BYTES = 256 * 1024;
/** How long a client that is being disconnected gets to read what is left for it. */
const LINGER_MS = 5000;
const NO_WRITER = new ByteWriter(0);

function endpoint(host = '', port = 0): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** One socket: it parses commands, runs them in order, and sends their replies. */
export class Connection implements Link, RequestLimits {
  readonly address: string;
  readonly localAddress: string;
  private readonly socket: Socket;
  private readonly engine: Engine;
  private readonly outbox: Outbox;
  private readonly client: Client;
  private readonly parser = new RequestParser();
  private readonly reply = new RespReply(NO_WRITER);
  /** Messages that arose from the client's own command, to follow its reply. */
  private heldPushes: RespReply | undefined = undefined;
  private isExecuting = false;
  /** Commands may be waiting for the client to be resumed, or for its output to drain. */
  private isStalled = false;
  private isInputEnded = false;
  private isClosing = false;

  constructor(socket: Socket, engine: Engine, outbox: Outbox) {
    this.socket = socket;
    this.engine = engine;
    this.outbox = outbox;
    this.address = endpoint(socket.remoteAddress, socket.remotePort);
    this.localAddress = endpoint(socket.localAddress, socket.localPort);
    this.client = engine.connect(this);
    engine.stats.connectionsReceived++;
    socket.on('data', (chunk: Buffer) => this.receive(chunk, chunk.length));
    socket.on('drain', () => this.proceed());
    socket.on('end', () => {
      this.isInputEnded = true;
      this.proceed();
    });
    // A reset by the peer is no fault of ours, and 'close' follows it.
    socket.on('error', () => {});
    socket.on('close', () => {
      this.isClosing = true;
      engine.disconnect(this.client);
    });
  }

  get isTrusted(): boolean {
    return this.client.isAuthenticated;
  }

  get maxBulkBytes(): number {
    return this.engine.config.settings['proto-max-bulk-len'];
  }

  get inputBytes(): number {
    return this.parser.bufferedBytes;
  }

  get outputBytes(): number {
    return this.reply.out.length + this.socket.writableLength;
  }

  lateReply(): Reply {
    return this.openReply();
  }

  resume(): void {
    this.openReply();
  }

  push(write: (reply: Reply) => void): void {
    const reply = this.isExecuting ? (this.heldPushes ??= new RespReply(new ByteWriter())) : this.openReply();
    reply.protocol = this.client.protocol;
    write(reply);
  }

  close(): void {
    this.isClosing = true;
    this.engine.disconnect(this.client);
    this.openReply();
  }

  /** Called by the outbox. */
  flush(): void {
    const { socket, reply } = this;
    const writer = reply.out;
    reply.out = NO_WRITER;
    if (writer.length > 0 && socket.writable) {
      this.engine.stats.bytesSent += writer.length;
      socket.write(writer.bytes.subarray(0, writer.length));
    }
    if (socket.writableLength === 0) this.outbox.returnWriter(writer);
    if (this.isClosing) this.hangUp();
    else if (this.isStalled) this.proceed();
  }

  /** The reply sink, with a buffer under it that will be sent at the end of this turn. */
  private openReply(): RespReply {
    if (this.reply.out === NO_WRITER) {
      this.reply.out = this.outbox.lendWriter();
      this.outbox.schedule(this);
    }
    return this.reply;
  }

  private receive(chunk: Buffer, length: number): void {
    if (this.isClosing) return;
    this.engine.stats.bytesReceived += length;
    this.client.activeAtMs = this.engine.moment.recentMs;
    this.parser.feed(chunk, length);
    this.proceed();
    this.parser.release();
  }

  private proceed(): void {
    if (this.isClosing) return;
    try {
      this.isStalled = !this.runCommands();
    } catch (error) {
      this.isExecuting = false;
      const isMalformed = error instanceof ProtocolError;
      if (!isMalformed) this.engine.logger.error(`Redstart: closing ${this.address} after ${String(error)}`);
      else this.openReply().error(`ERR Protocol error: ${error.message}`);
      return this.close();
    }
    if (this.isInputEnded && (!this.isStalled || this.client.suspension)) this.close();
    else this.limitInput();
  }

  /** Returns true if it ran every whole command that has arrived. */
  private runCommands(): boolean {
    const { client, parser, engine } = this;
    const room = CONGESTION_BYTES - this.socket.writableLength;
    while (!client.suspension && !this.isClosing && this.reply.out.length < room) {
      const args = parser.next(this);
      if (args === undefined) return true;
      this.isExecuting = true;
      engine.dispatcher.execute(client, args, this.openReply());
      this.isExecuting = false;
      if (this.heldPushes) this.reply.out.slice(this.heldPushes.out.since(0));
      this.heldPushes = undefined;
    }
    return false;
  }

  /**
   * A stalled client is still read from, up to the limit: many clients write a whole pipeline before they
   * read anything, and would wait for ever if the server waited for them first.
   */
  private limitInput(): void {
    const { socket, client, engine } = this;
    const heldBytes = this.inputBytes + (client.transaction?.byteSize ?? 0);
    if (heldBytes <= engine.config.settings['client-query-buffer-limit']) {
      if (socket.readableFlowing === false) socket.resume();
    } else if (this.isStalled && !client.suspension) socket.pause();
    else {
      engine.logger.warn(`Redstart: closing ${this.address}, which reached client-query-buffer-limit`);
      this.close();
    }
  }

  /** Input is still read, and dropped: closing with some unread would reset the link and lose the last reply. */
  private hangUp(): void {
    const { socket } = this;
    if (socket.writableEnded || socket.destroyed) return;
    const timer = setTimeout(() => socket.destroy(), LINGER_MS).unref();
    socket.once('close', () => clearTimeout(timer));
    socket.end().resume();
  }
}
