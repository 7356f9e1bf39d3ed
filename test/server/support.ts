import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { serve, type ServeOptions } from '../../src/server/index.ts';
import { RespClient } from '../support/resp-client.ts';

/** A folder with these files in it, for the length of a test. */
export function folderWith(files: Record<string, string | Buffer> = {}): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'redstart-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(
      join(folder, name),
      typeof content === 'string' ? content.replaceAll('$HERE', folder) : content,
    );
  }
  return folder;
}

export function confFile(content: string | Buffer, others: Record<string, string> = {}): string {
  return join(folderWith({ 'redis.conf': content, ...others }), 'redis.conf');
}

/** A server on a free port for the length of a test, with what it has logged. */
export async function start(options: ServeOptions = {}) {
  const logged: string[] = [];
  const keep = (line: string) => void logged.push(line);
  const server = await serve({ port: 0, logger: { warn: keep, error: keep }, ...options });
  onTestFinished(() => server.close());
  const setting = async (name: string) => ((await server.store.call('CONFIG', 'GET', name)) as string[])[1];
  /** The lines of CLIENT LIST that are for sockets. */
  const sockets = async () =>
    ((await server.store.call('CLIENT', 'LIST')) as string)
      .split('\n')
      .filter((line) => / addr=\S/.test(line));
  return { ...server, logged, setting, sockets, client: () => RespClient.connect(server.port) };
}

/** A socket that reads nothing until it is told to. */
export async function rawSocket(port: number): Promise<Socket> {
  const socket = connect({ host: '127.0.0.1', port, noDelay: true, allowHalfOpen: true }).pause();
  onTestFinished(() => void socket.destroy());
  await once(socket, 'connect');
  return socket.on('error', () => {});
}

/** Everything that arrives until the server stops sending. */
export function readAll(socket: Socket): Promise<string> {
  const chunks: Buffer[] = [];
  return new Promise((resolve) => {
    const finish = () => resolve(Buffer.concat(chunks).toString('latin1'));
    if (socket.destroyed || socket.readableEnded) return finish();
    socket
      .on('data', (chunk: Buffer) => chunks.push(chunk))
      .on('end', finish)
      .on('close', finish)
      .resume();
  });
}
