import { execFile, spawn } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { findTool } from '../support/real-servers.ts';
import { encodeCommand } from '../support/resp-client.ts';
import { isMissing, PASSWORD, useServer } from './support.ts';

const program = findTool('redis-cli');

describe.skipIf(isMissing('redis-cli', program !== undefined))('redis-cli', () => {
  const server = useServer();
  const guarded = useServer(PASSWORD);
  const address = (port: number) => ['-h', '127.0.0.1', '-p', String(port)];

  async function cli(args: string[], { input = '', port = server.port } = {}): Promise<string> {
    const running = promisify(execFile)(program!, [...address(port), ...args]);
    if (input) running.child.stdin!.end(input);
    return (await running).stdout;
  }

  it('runs commands from its arguments', async () => {
    expect(await cli(['HSET', 'user', 'name', 'Ada'])).toBe('1\n');
    expect(await cli(['HGETALL', 'user'])).toBe('name\nAda\n');
    expect(await cli(['-3', '--no-raw', 'HGETALL', 'user'])).toBe('1# "name" => "Ada"\n');
    expect(await cli(['INCR', 'user'])).toMatch(/^WRONGTYPE/);
  });

  it('runs a transaction from its input', async () => {
    expect(await cli([], { input: 'MULTI\nSET n 1\nINCR n\nEXEC\n' })).toBe('OK\nQUEUED\nQUEUED\nOK\n2\n');
  });

  it('loads with --pipe, and walks the keys with --scan and --bigkeys', async () => {
    const keys = Array.from({ length: 5000 }, (_, index) => `key:${index}`);
    const input = keys.map((key) => encodeCommand(['SET', key, 'v'])).join('');
    expect(await cli(['--pipe'], { input })).toContain('errors: 0, replies: 5000');
    expect(new Set((await cli(['--scan'])).trim().split('\n'))).toEqual(new Set(keys));
    await cli(['RPUSH', 'jobs', 'a', 'b']);
    expect(await cli(['--bigkeys'])).toMatch(/Biggest +list found \S*jobs\S* has 2 items/);
  });

  it('subscribes', async () => {
    const subscriber = spawn(program!, [...address(server.port), 'SUBSCRIBE', 'news']);
    onTestFinished(() => void subscriber.kill());
    let output = '';
    subscriber.stdout.on('data', (chunk) => (output += chunk));
    await vi.waitFor(() => expect(output).toBe('subscribe\nnews\n1\n'), 10_000);
    expect(await cli(['PUBLISH', 'news', 'hello'])).toBe('1\n');
    await vi.waitFor(() => expect(output).toContain('message\nnews\nhello\n'), 10_000);
  });

  it('needs the password', async () => {
    expect(await cli(['PING'], guarded)).toMatch(/^NOAUTH/);
    expect(await cli(['-a', 'wrong', 'PING'], guarded)).toMatch(/^NOAUTH/);
    expect(await cli(['-a', PASSWORD, 'PING'], guarded)).toBe('PONG\n');
  });
});
