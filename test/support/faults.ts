import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';

export interface Proxy {
  url: string;
  /** Everything that clients have sent, as Latin-1. */
  sent: string;
  /** How many connections are open. */
  readonly connections: number;
  /** Lets the next command that holds `text` reach the server, then cuts the link in place of its reply. */
  dropReplyTo(text: string): void;
  /** Closes every connection. */
  cut(): void;
  /** Every open connection goes silent for good, as when a router forgets it. New ones work. */
  blackhole(): void;
  /** Cuts every connection, and refuses new ones until `up`. */
  down(): Promise<void>;
  up(): Promise<void>;
}

/** A loopback proxy to the server at `url`, for the length of this test. */
export async function startProxy(url: string): Promise<Proxy> {
  const links = new Set<{ client: Socket; upstream: Socket; silent: boolean }>();
  let doomedText: string | undefined;

  const listener = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: '127.0.0.1', port: Number(new URL(url).port), noDelay: true });
    const link = { client, upstream, silent: false };
    let doomed = false;
    const end = () => {
      links.delete(link);
      client.destroy();
      upstream.destroy();
    };
    links.add(link);
    client.on('data', (chunk) => {
      const text = chunk.toString('latin1');
      proxy.sent += text;
      if (doomedText !== undefined && text.includes(doomedText)) {
        doomed = true;
        doomedText = undefined;
      }
      if (!link.silent) upstream.write(chunk);
    });
    upstream.on('data', (chunk) => {
      if (doomed) end();
      else if (!link.silent) client.write(chunk);
    });
    for (const socket of [client, upstream]) socket.on('error', end).on('close', end);
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  const { port } = listener.address() as AddressInfo;

  const proxy: Proxy = {
    url: `redis://127.0.0.1:${port}`,
    sent: '',
    get connections() {
      return links.size;
    },
    dropReplyTo: (text) => void (doomedText = text),
    cut() {
      for (const { client } of links) client.destroy();
    },
    blackhole() {
      for (const link of links) link.silent = true;
    },
    async down() {
      if (!listener.listening) return;
      const closed = once(listener.close(), 'close');
      proxy.cut();
      await closed;
    },
    async up() {
      await once(listener.listen(port, '127.0.0.1'), 'listening');
    },
  };
  onTestFinished(() => proxy.down());
  return proxy;
}

/** Stops a server that this test started, and gives the function that lets it run again. */
export function freeze({ pid }: { pid: number }): () => void {
  process.kill(pid, 'SIGSTOP');
  return () => void process.kill(pid, 'SIGCONT');
}

/** Runs an ES module that can import the built `redstart`. Resolves to what it printed, once it exits by itself. */
export async function runProgram(source: string, ...args: string[]): Promise<string> {
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ['--input-type=module', '--eval', source, '--', ...args],
    {
      cwd: fileURLToPath(new URL('../..', import.meta.url)),
      timeout: 30_000,
    },
  );
  return stdout.trim();
}

/** What a promise rejects with. */
export function failureOf(promise: Promise<unknown>): Promise<Error & { code: string }> {
  return promise.then(
    (value) => Promise.reject(new Error(`It did not fail, and gave ${JSON.stringify(value)}`)),
    (error) => error,
  );
}
