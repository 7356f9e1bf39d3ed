/**
 * Node's streams cost more than a command does: a new buffer and an event for each read, a request object and
 * a tick for each write. So a plain socket reads into one buffer that all share, and writes straight to its
 * descriptor while the system has room. Both need the socket's handle, which Node has always exposed but does
 * not document. A socket with no descriptor, as under TLS or on Windows, is used as the stream that it is.
 */
import { writeSync } from 'node:fs';
import { Socket, type SocketConstructorOpts } from 'node:net';
import { TLSSocket } from 'node:tls';

const SHARED_INPUT = Buffer.allocUnsafeSlow(256 * 1024);

type WithHandle = { _handle: { fd?: number } | null };

/** A connection's bytes, in and out. */
export class Wire {
  readonly socket: Socket;
  private readonly fd: number;

  /** `accepted` must not have been read from. A chunk lasts until `receive` returns. */
  constructor(accepted: Socket, receive: (chunk: Buffer, length: number) => void) {
    const owner = accepted as unknown as WithHandle;
    const handle = owner._handle;
    this.fd = accepted instanceof TLSSocket ? -1 : (handle?.fd ?? -1);
    if (this.fd < 0) {
      this.socket = accepted.on('data', (chunk: Buffer) => receive(chunk, chunk.length)).resume();
      return;
    }
    // Only a socket's constructor takes `onread`, so the handle moves to a new one.
    owner._handle = null;
    accepted.destroy();
    const onread = { buffer: SHARED_INPUT, callback: (length: number) => receive(SHARED_INPUT, length) };
    this.socket = new Socket({ handle, onread, allowHalfOpen: true } as SocketConstructorOpts);
  }

  /**
   * Returns true if the system took every byte at once. Otherwise `bytes` is in use, and nothing more may be
   * sent, until `onSent` is called.
   */
  send(bytes: Buffer, length: number, onSent: () => void): boolean {
    // Once a socket is destroyed, its descriptor may be another file's.
    if (!this.socket.writable) return true;
    const sentBytes = this.fd < 0 ? 0 : this.sendNow(bytes, length);
    if (sentBytes === length) return true;
    this.socket.write(bytes.subarray(sentBytes, length), onSent);
    return false;
  }

  private sendNow(bytes: Buffer, length: number): number {
    try {
      return writeSync(this.fd, bytes, 0, length);
    } catch {
      // The stream waits for room, or meets the same fault and closes.
      return 0;
    }
  }
}
