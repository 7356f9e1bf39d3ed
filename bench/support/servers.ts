import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { hasServer, startRealServer, type RealServer } from '../../test/support/real-servers.ts';

export interface Child {
  /** The first line that it printed. */
  line: string;
  pid: number;
  stop(): Promise<void>;
}

/** Runs an ES module in a process of its own, where it can import `redstart`, until it has printed a line. */
export async function startChild(source: string, ...args: string[]): Promise<Child> {
  const child = spawn(process.execPath, ['--input-type=module', '--eval', source, '--', ...args], {
    cwd: fileURLToPath(new URL('../..', import.meta.url)),
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);
  const closed = once(child, 'close').then(() => void process.off('exit', kill));
  const [line] = (await Promise.race([once(createInterface(child.stdout), 'line'), closed])) ?? [];
  if (line === undefined) throw new Error('A child process ended before it was ready');
  return {
    line,
    pid: child.pid!,
    async stop() {
      kill();
      await closed;
    },
  };
}

/** Our server, in its own process as a real one is. */
export async function startOurServer(): Promise<Child & { url: string; port: number }> {
  const child = await startChild(`
    import { serve } from 'redstart/server';
    console.log((await serve({ port: 0 })).url);`);
  return { ...child, url: child.line, port: Number(new URL(child.line).port) };
}

/** The newest Redis that is installed. Says so and gives undefined when there is none. */
export async function startRedis(): Promise<(RealServer & { kind: string }) | undefined> {
  const kind = (['Redis 8', 'Valkey 9', 'Redis 7.2'] as const).find(hasServer);
  if (kind) return { ...(await startRealServer(kind)), kind };
  console.log('Skipped: this suite needs a real server under .servers/ or on PATH.');
  return undefined;
}
