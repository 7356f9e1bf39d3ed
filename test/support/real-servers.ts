import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { freePort } from '../../src/cli/local-group.ts';

export { freePort };

const VERSION_LINES = {
  'Redis 7.2': /^Redis server v=7\.2\./,
  'Redis 8': /^Redis server v=8\./,
  'Valkey 9': /^(Valkey )?server v=9\./i,
  'Redis 7.0': /^Redis server v=7\.0\./,
};

export type ServerKind = keyof typeof VERSION_LINES;
export const SERVER_KINDS = Object.keys(VERSION_LINES) as ServerKind[];

export interface RealServer {
  port: number;
  url: string;
  pid: number;
  dir: string;
  stop(): Promise<void>;
}

const INSTALL_ROOT = fileURLToPath(new URL('../../.servers', import.meta.url));
let binaries: Map<ServerKind, string> | undefined;

function findBinaries(): Map<ServerKind, string> {
  const installed = existsSync(INSTALL_ROOT) ? readdirSync(INSTALL_ROOT) : [];
  const candidates = [
    ...installed.map((name) => join(INSTALL_ROOT, name, 'bin')),
    ...(process.env.PATH ?? '').split(delimiter),
  ]
    .flatMap((folder) => [join(folder, 'valkey-server'), join(folder, 'redis-server')])
    .filter((path) => existsSync(path));
  const found = new Map<ServerKind, string>();
  for (const path of candidates) {
    const version = execFileSync(path, ['--version'], { encoding: 'utf8' });
    const kind = SERVER_KINDS.find((name) => VERSION_LINES[name].test(version));
    if (kind && !found.has(kind)) found.set(kind, path);
  }
  return found;
}

export function binaryOf(kind: ServerKind): string | undefined {
  return (binaries ??= findBinaries()).get(kind);
}

/** Whether this server is under `.servers/` or on PATH. */
export function hasServer(kind: ServerKind): boolean {
  return binaryOf(kind) !== undefined;
}

/** A program that ships beside a server, such as `redis-cli` or `redis-benchmark`. */
export function findTool(name: string): string | undefined {
  return SERVER_KINDS.flatMap((kind) => binaryOf(kind) ?? [])
    .map((server) => join(dirname(server), name))
    .find((path) => existsSync(path));
}

/** Starts a server on loopback with no persistence. `args` are further flags, such as `['--requirepass', 'x']`. */
export async function startRealServer(
  kind: ServerKind,
  { args = [], port }: { args?: string[]; port?: number } = {},
): Promise<RealServer> {
  const binary = binaryOf(kind);
  if (!binary) throw new Error(`${kind} is not installed`);
  const chosenPort = port ?? (await freePort());
  const dir = mkdtempSync(join(tmpdir(), 'redstart-'));
  const child = spawn(
    binary,
    ['--bind', '127.0.0.1', '--port', String(chosenPort), '--save', '', '--dir', dir, ...args],
    { stdio: ['ignore', 'pipe', 'pipe'] },
  );
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);
  const closed = once(child, 'close').then(() => {
    process.off('exit', kill);
    rmSync(dir, { recursive: true, force: true });
  });

  let log = '';
  const ready = new Promise<boolean>((resolve) => {
    const read = (chunk: Buffer) => {
      log = (log + chunk.toString()).slice(-4096);
      if (log.includes('Ready to accept connections')) resolve(true);
    };
    child.stdout.on('data', read);
    child.stderr.on('data', read);
    void closed.then(() => resolve(false));
  });
  if (!(await ready)) {
    // Another process can take a free port between the probe and the start.
    if (port === undefined && log.includes('Address already in use')) return startRealServer(kind, { args });
    throw new Error(`${kind} did not start:\n${log}`);
  }
  return {
    port: chosenPort,
    url: `redis://127.0.0.1:${chosenPort}`,
    pid: child.pid!,
    dir,
    async stop() {
      kill();
      await closed;
    },
  };
}
