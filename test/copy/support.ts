import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { serve } from '../../src/server/index.ts';
import type { Call } from '../persistence/support.ts';
import { startRealServer, type ServerKind } from '../support/real-servers.ts';
import { RespClient } from '../support/resp-client.ts';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

export const LIBRARY = "#!lua name=greeter\nredis.register_function('greet', function() return 'hello' end)";

export function startCopy(...args: string[]) {
  const child = spawn(process.execPath, [MAIN, 'copy', ...args]);
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const)
    child[name].on('data', (chunk) => (output[name] += chunk));
  return {
    child,
    ended: once(child, 'close').then(([code]) => ({ code, ...output })),
    async until(text: string) {
      while (!output.stderr.includes(text)) await once(child.stderr, 'data');
    },
  };
}

export const copy = (...args: string[]) => startCopy(...args).ended;

export async function copyAsJson(...args: string[]) {
  const { code, stdout } = await copy(...args, '--json');
  return { code, ...JSON.parse(stdout) };
}

export function temporaryFolder(): string {
  const dir = mkdtempSync(join(tmpdir(), 'redstart-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

async function siteAt(port: number) {
  const client = await RespClient.connect(port);
  onTestFinished(() => client.close());
  const call: Call = (...command) => client.value(...command);
  return { url: `redis://127.0.0.1:${port}`, port, call };
}

export async function realServer(kind: ServerKind, ...args: string[]) {
  const server = await startRealServer(kind, { args: ['--sanitize-dump-payload', 'yes', ...args] });
  onTestFinished(() => server.stop());
  return siteAt(server.port);
}

export async function ourServer(options: Parameters<typeof serve>[0] = {}) {
  const server = await serve({ port: 0, ...options });
  onTestFinished(() => server.close());
  return siteAt(server.port);
}

export async function addKeys(call: Call, count: number) {
  await call('EVAL', "for n = 1, ARGV[1] do redis.call('SET', 'key:' .. n, n) end", 0, count);
}
