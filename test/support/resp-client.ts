/**
 * A raw RESP2 and RESP3 client for tests. It shares no code with the server, so that it can judge it.
 * Strings are byte strings in both directions: one character for each byte.
 */
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';

export type Argument = string | number | bigint | Uint8Array;

export interface Reply {
  /** The type's byte on the wire, such as `$`, `*` or `>`. */
  type: string;
  /** A scalar's content; null for a null or an aggregate. */
  text: string | null;
  /** An aggregate's elements, a map's keys and values in turn; empty for anything else. */
  items: Reply[];
  /** The exact bytes of the whole frame. */
  raw: string;
}

const LINE_TYPES = '+-:,#(_';
const SIZED_TYPES = '$=!';
const AGGREGATE_TYPES = '*~>%';
const READ_TIMEOUT_MS = 20_000;

export function encodeCommand(command: readonly Argument[]): string {
  let bytes = `*${command.length}\r\n`;
  for (const argument of command) {
    const text = typeof argument === 'object' ? Buffer.from(argument).toString('latin1') : String(argument);
    bytes += `$${text.length}\r\n${text}\r\n`;
  }
  return bytes;
}

/** A reply without its wire types: an array, an object for a map, a number, an Error, a string or null. */
export function plain(reply: Reply): unknown {
  if (reply.type === '%')
    return Object.fromEntries(pairsOf(reply).map(([key, value]) => [key.text, plain(value)]));
  if (AGGREGATE_TYPES.includes(reply.type) && reply.raw[1] !== '-') return reply.items.map(plain);
  if (reply.type === '-') return new Error(reply.text!);
  return reply.type === ':' ? Number(reply.text) : reply.text;
}

/** The entries of a map, or of the flat array that stands for one in RESP2. */
export function pairsOf({ items }: Reply): [Reply, Reply][] {
  return Array.from({ length: items.length >> 1 }, (_, index) => [items[index * 2], items[index * 2 + 1]]);
}

class ReplyParser {
  #unread = '';
  #neededBytes = 0;
  #open: { reply: Reply; length: number }[] = [];

  feed(chunk: string, emit: (reply: Reply) => void) {
    const input = (this.#unread += chunk);
    if (input.length < this.#neededBytes) return;
    this.#neededBytes = 0;
    let start = 0;
    for (let lineEnd; (lineEnd = input.indexOf('\r\n', start)) >= 0;) {
      const type = input[start];
      const line = input.slice(start + 1, lineEnd);
      let end = lineEnd + 2;
      let text: string | null = null;
      let length = 0;
      if (LINE_TYPES.includes(type)) {
        if (type !== '_') text = line;
      } else if (!(SIZED_TYPES + AGGREGATE_TYPES).includes(type) || !/^(-1|\d+)$/.test(line)) {
        throw new Error(`Not a RESP header: ${JSON.stringify(type + line.slice(0, 80))}`);
      } else if (AGGREGATE_TYPES.includes(type)) {
        length = Number(line) * (type === '%' ? 2 : 1);
      } else if (line !== '-1') {
        end += Number(line) + 2;
        if (end > input.length) {
          this.#neededBytes = end - start;
          break;
        }
        if (!input.startsWith('\r\n', end - 2))
          throw new Error(`A string of ${line} bytes ends without CRLF`);
        text = input.slice(lineEnd + 2, end - 2);
      }
      const reply: Reply = { type, text, items: [], raw: input.slice(start, end) };
      if (length > 0) this.#open.push({ reply, length });
      else this.#complete(reply, emit);
      start = end;
    }
    this.#unread = input.slice(start);
  }

  #complete(reply: Reply, emit: (reply: Reply) => void) {
    const parent = this.#open.at(-1);
    if (!parent) return emit(reply);
    parent.reply.raw += reply.raw;
    if (parent.reply.items.push(reply) < parent.length) return;
    this.#open.pop();
    this.#complete(parent.reply, emit);
  }
}

/**
 * One connection. Await each read before starting the next.
 *
 * @example
 * const client = await RespClient.connect(server.port, { protocol: 3 });
 * expect((await client.call('SET', 'a', 1)).raw).toBe('+OK\r\n');
 */
export class RespClient {
  /** RESP3 pushes that arrived ahead of a reply to `call` or `pipeline`. */
  readonly pushes: Reply[] = [];
  #socket: Socket;
  #frames: Reply[] = [];
  #nextFrame = 0;
  #ended: Error | undefined;
  #wake: (() => void) | undefined;

  /** Connects to a loopback port, and says HELLO 3 if asked to. */
  static async connect(port: number, { protocol = 2 }: { protocol?: 2 | 3 } = {}): Promise<RespClient> {
    const socket = connect({ host: '127.0.0.1', port, noDelay: true });
    await once(socket, 'connect');
    const client = new RespClient(socket);
    if (protocol === 3) await client.value('HELLO', 3);
    return client;
  }

  constructor(socket: Socket) {
    this.#socket = socket;
    const parser = new ReplyParser();
    socket.setEncoding('latin1');
    socket.on('data', (chunk: string) => {
      try {
        parser.feed(chunk, (frame) => this.#frames.push(frame));
      } catch (error) {
        socket.destroy(error as Error);
      }
      this.#wake?.();
    });
    socket.on('error', (error) => (this.#ended ??= error));
    socket.on('close', () => {
      this.#ended ??= new Error('The connection is closed');
      this.#wake?.();
    });
  }

  /** How many frames have arrived and are still unread. */
  get unread(): number {
    return this.#frames.length - this.#nextFrame;
  }

  /** Sends bytes as they are. */
  write(bytes: string | Uint8Array) {
    this.#socket.write(bytes, 'latin1');
  }

  /** Sends a command without waiting for its reply. */
  send(...command: Argument[]) {
    this.write(encodeCommand(command));
  }

  /** The next frame, push or not. Rejects when the connection has closed or stays silent. */
  async read(): Promise<Reply> {
    while (this.unread === 0) {
      if (this.#ended) throw this.#ended;
      await this.#activity();
    }
    const frame = this.#frames[this.#nextFrame++];
    if (this.unread === 0) this.#frames.length = this.#nextFrame = 0;
    return frame;
  }

  /** Every frame from here until the server closes the connection. */
  async readToEnd(): Promise<Reply[]> {
    while (!this.#ended) await this.#activity();
    return this.#frames.splice(this.#nextFrame);
  }

  /** Sends a command and gives its reply. An error reply is a reply like any other. */
  async call(...command: Argument[]): Promise<Reply> {
    return (await this.pipeline([command]))[0];
  }

  /** Sends a command and gives its `plain` reply. An error reply rejects. */
  async value(...command: Argument[]): Promise<unknown> {
    const value = plain(await this.call(...command));
    if (value instanceof Error) throw value;
    return value;
  }

  /** Sends the commands in one write and gives a reply for each. */
  async pipeline(commands: readonly (readonly Argument[])[]): Promise<Reply[]> {
    this.write(commands.map(encodeCommand).join(''));
    const replies: Reply[] = [];
    while (replies.length < commands.length) {
      const frame = await this.read();
      (frame.type === '>' ? this.pushes : replies).push(frame);
    }
    return replies;
  }

  close() {
    this.#socket.destroy();
  }

  #activity(): Promise<void> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`No reply in ${READ_TIMEOUT_MS} ms`)), READ_TIMEOUT_MS);
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
