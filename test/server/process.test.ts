import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it, onTestFinished } from 'vitest';
import { RespClient } from '../support/resp-client.ts';
import { confFile, start } from './support.ts';

const MAIN = fileURLToPath(new URL('../../src/cli/main.ts', import.meta.url));
const SERVER = new URL('../../src/server/index.ts', import.meta.url).href;

function node(...args: string[]) {
  const child = spawn(process.execPath, ['--import', 'tsx', ...args]);
  onTestFinished(() => void child.kill('SIGKILL'));
  let stderr = '';
  child.stderr.on('data', (chunk) => (stderr += chunk));
  return { child, ended: once(child, 'close').then(([code]) => ({ code, stderr })) };
}

describe('redstart serve', () => {
  it.each(['SIGINT', 'SIGTERM'] as const)(
    'takes a file and flags, and ends cleanly on %s',
    async (signal) => {
      const file = confFile('port 1\nmaxmemory 1\ntimeout 600\npidfile $HERE/pid\ndir $HERE');
      const flags = [
        '--port',
        '0',
        '--maxmemory=1gb',
        '--requirepass',
        'a b',
        '--user',
        'app',
        'on',
        '>é',
        '+@all',
      ];
      const { child, ended } = node(MAIN, 'serve', file, ...flags);
      const [ready] = await once(child.stdout, 'data');
      const client = await RespClient.connect(Number(/ready at redis:\/\/127.0.0.1:(\d+)/.exec(ready)![1]));
      await client.value('AUTH', 'app', Buffer.from('é'));
      expect(await client.value('CONFIG', 'GET', 'maxmemory', 'timeout', 'requirepass')).toEqual([
        'maxmemory',
        '1073741824',
        'timeout',
        '600',
        'requirepass',
        'a b',
      ]);
      child.kill(signal);
      expect(await ended).toEqual({ code: 0, stderr: '' });
      expect(existsSync(join(dirname(file), 'pid'))).toBe(false);
    },
  );

  it('gives one line for a port that is taken', async () => {
    const { port } = await start();
    expect(
      await node(MAIN, 'serve', '--port', String(port), '--appendonly', 'no', '--save', '').ended,
    ).toEqual({
      code: 1,
      stderr: `redstart: Cannot listen on 127.0.0.1 port ${port}: the port is taken by another program\n`,
    });
  });
});

describe('serve()', () => {
  it('lets the process end after close(), with a client blocked', async () => {
    const program = `
      import { once } from 'node:events';
      import { connect } from 'node:net';
      import { serve } from '${SERVER}';
      const server = await serve({ port: 0, config: { timeout: 600 } });
      const socket = connect(server.port, '127.0.0.1');
      socket.write('SET k v EX 600\\r\\nBLPOP jobs 600\\r\\n');
      await once(socket, 'data');
      await server.close();`;
    expect(await node('--input-type=module', '-e', program).ended).toEqual({ code: 0, stderr: '' });
  });
});
