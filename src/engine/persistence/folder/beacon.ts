/**
 * A socket in a data folder, on which its owner listens. The kernel ends that when the process ends, however
 * it ends, and not when it is merely busy or stopped. No pid is involved, so containers can ask each other.
 */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, rmSync, symlinkSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const LONGEST_SOCKET_PATH = 100;

interface Address {
  readonly path: string;
  release(): void;
}

/** A socket's path is cut short in silence, so a long one goes by way of a short name for its folder. */
function addressOf(folder: string, name: string): Address {
  if (process.platform === 'win32') return { path: `\\\\.\\pipe\\${name}`, release() {} };
  const path = join(folder, name);
  if (Buffer.byteLength(path) <= LONGEST_SOCKET_PATH) return { path, release() {} };
  if (process.platform === 'linux') {
    const fd = openSync(folder, 'r');
    return { path: `/proc/self/fd/${fd}/${name}`, release: () => closeSync(fd) };
  }
  const link = join(tmpdir(), randomBytes(4).toString('hex'));
  symlinkSync(folder, link);
  return { path: join(link, name), release: () => rmSync(link, { force: true }) };
}

/** Resolves to what ends it, or to undefined on a file system that has no sockets. */
export async function startBeacon(folder: string, name: string): Promise<(() => void) | undefined> {
  const address = addressOf(folder, name);
  const server = createServer((socket) => socket.destroy()).unref();
  try {
    // Without `exclusive`, a cluster worker's socket would belong to the primary, and outlive the worker.
    await once(server.listen({ path: address.path, exclusive: true }), 'listening');
  } catch {
    address.release();
    return undefined;
  }
  server.on('error', () => {});
  return () => {
    server.close();
    address.release();
  };
}

/** Whether its owner is alive, or undefined if the system would not say. */
export async function askBeacon(folder: string, name: string): Promise<boolean | undefined> {
  const address = addressOf(folder, name);
  const socket = connect(address.path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'EAGAIN') return true;
    return code === 'ECONNREFUSED' || code === 'ENOENT' || code === 'ENOTSOCK' ? false : undefined;
  } finally {
    socket.destroy();
    address.release();
  }
}
