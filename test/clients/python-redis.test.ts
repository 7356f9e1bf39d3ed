import { execFile, spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { isMissing, PASSWORD, useServer } from './support.ts';

const PYTHON = '/usr/bin/python3';
const SCRIPT = fileURLToPath(new URL('python_redis.py', import.meta.url));
const installed = spawnSync(PYTHON, ['-c', 'import redis']).status === 0;

describe.skipIf(isMissing('python3-redis', installed))('python3-redis', () => {
  const server = useServer();
  const guarded = useServer(PASSWORD);

  async function run(job: string, { port } = server): Promise<unknown> {
    return JSON.parse((await promisify(execFile)(PYTHON, [SCRIPT, job, String(port), PASSWORD])).stdout);
  }

  it('works with each type', async () => {
    expect(await run('types')).toEqual({
      bytesKept: true,
      visits: 1.5,
      jobs: ['b', 'c'],
      tags: ['x', 'y'],
      board: [
        ['bob', 2],
        ['ann', 1.5],
      ],
      keys: 5,
      database: 0,
    });
  });

  it('pipelines, and scans what it wrote', async () => {
    expect(await run('pipeline')).toEqual({ sum: 5000, scanned: 5000 });
  });

  it('runs a transaction, unless a watched key changed', async () => {
    expect(await run('transaction')).toEqual({ replies: [true, 2], conflict: 'WatchError', n: '3' });
  });

  it('subscribes', async () => {
    expect(await run('pubsub')).toEqual({
      receivers: 1,
      message: { type: 'pmessage', pattern: 'n*', channel: 'news', data: 'hello' },
    });
  });

  it('reports errors and carries on', async () => {
    expect(await run('errors')).toEqual(['ResponseError', true]);
  });

  it('needs the password', async () => {
    expect(await run('login', guarded)).toEqual(['AuthenticationError', true, true]);
  });
});
