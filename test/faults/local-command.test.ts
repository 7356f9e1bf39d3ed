import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished, vi } from 'vitest';
import { openForTest } from '../support/backends.ts';
import { PATIENTLY } from '../support/group-faults.ts';
import { binaryOf, hasServer } from '../support/real-servers.ts';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

it.skipIf(!hasServer('Redis 7.2'))(
  'starts a group from the server on PATH, and stops it on Ctrl-C',
  async () => {
    const env = { PATH: dirname(binaryOf('Redis 7.2')!) };
    const child = spawn(process.execPath, [MAIN, 'local', 'sentinel'], {
      env,
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    onTestFinished(() => void child.kill('SIGTERM'));
    const [url] = (await once(createInterface(child.stdout), 'line')) as string[];
    const store = await openForTest(url, { timeout: 1000 });
    expect(await store.health()).toMatchObject({ ok: true, kind: 'sentinel', replicas: 1 });
    child.kill('SIGINT');
    await once(child, 'close');
    await vi.waitFor(
      async () => expect((await store.health()).problems.join()).toContain('ECONNREFUSED'),
      PATIENTLY,
    );
  },
);

it('says when there is no server to run', () => {
  const run = (...args: string[]) =>
    spawnSync(process.execPath, [MAIN, 'local', 'cluster', ...args], { env: { PATH: '' }, encoding: 'utf8' });
  expect(run()).toMatchObject({ status: 1, stderr: expect.stringContaining('is on PATH') });
  expect(run('--server', 'no-such-server')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('did not start'),
  });
});
