import { execFile, execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { connect as connectPlain } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect, type ConnectionOptions } from 'node:tls';
import { promisify } from 'node:util';
import { createClient } from 'redis';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { open } from '../../src/index.ts';
import { serve, type Directives, type ServeOptions } from '../../src/server/index.ts';
import { manualClock } from '../../src/testing/index.ts';
import { isMissing } from '../clients/support.ts';
import { findTool, freePort } from '../support/real-servers.ts';
import { RespClient } from '../support/resp-client.ts';
import { confFile, folderWith, rawSocket, readAll, start } from './support.ts';

const CLI = findTool('redis-cli');
const redisCli = async (...args: string[]) => (await promisify(execFile)(CLI!, args)).stdout.trim();

describe.skipIf(isMissing('openssl', spawnSync('openssl', ['version']).status === 0))('TLS', () => {
  let dir: string;
  const pem = (name: string) => readFileSync(join(dir, name));
  const identity = (name: string) => ({
    ca: pem('ca.crt'),
    cert: pem(`${name}.crt`),
    key: pem(`${name}.key`),
  });

  beforeAll(() => {
    dir = mkdtempSync(join(tmpdir(), 'redstart-'));
    const openssl = (line: string) => execFileSync('openssl', line.split(' '), { cwd: dir, stdio: 'pipe' });
    const make = (name: string, rest = '') =>
      openssl(
        `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.crt${rest}`,
      );
    for (const name of ['ca', 'stranger']) make(name);
    for (const name of ['server', 'client'])
      make(name, ' -CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1');
    openssl('pkey -in server.key -aes256 -passout pass:sesame -out locked.key');
  });
  afterAll(() => rmSync(dir, { recursive: true }));

  async function startTls(config: Directives = {}, options: ServeOptions = {}) {
    const files = {
      dir,
      'tls-cert-file': 'server.crt',
      'tls-key-file': 'server.key',
      'tls-ca-cert-file': 'ca.crt',
    };
    return start({
      port: undefined,
      config: { port: 0, 'tls-port': await freePort(), ...files, ...config },
      ...options,
    });
  }

  async function answers(port: number, options: ConnectionOptions) {
    const client = new RespClient(connect({ host: '127.0.0.1', port, ca: pem('ca.crt'), ...options }));
    return client.value('PING').then(
      () => true,
      () => false,
    );
  }

  it('serves open() and node-redis, with an encrypted key and large values', async () => {
    const server = await startTls({ 'tls-key-file': 'locked.key', 'tls-key-file-pass': 'sesame' });
    expect([server.url, await server.setting('port')]).toEqual([`rediss://127.0.0.1:${server.port}`, '0']);
    const value = 'abcdefg'.repeat(1_000_000);
    const store = await open(server.url, {
      timeout: '30s',
      redis: { socket: { tls: true, ...identity('client') } },
    });
    await store.call('SET', 'large', value);
    await store.close();
    const client = await createClient({
      url: server.url,
      socket: { tls: true, ...identity('client') },
    }).connect();
    expect((await client.get('large')) === value).toBe(true);
    await client.close();
  });

  it.skipIf(!CLI)('serves redis-cli', async () => {
    const { port } = await startTls();
    const files = [
      '--cacert',
      join(dir, 'ca.crt'),
      '--cert',
      join(dir, 'client.crt'),
      '--key',
      join(dir, 'client.key'),
    ];
    expect(await redisCli('--tls', ...files, '-p', String(port), 'PING')).toBe('PONG');
  });

  it('answers after a half-close', async () => {
    const socket = connect({ host: '127.0.0.1', port: (await startTls()).port, ...identity('client') });
    await once(socket, 'secureConnect');
    expect(await readAll(socket.end('PING\r\nPING\r\n'))).toBe('+PONG\r\n+PONG\r\n');
  });

  it.each([
    ['yes', [true, false, false]],
    ['optional', [true, true, false]],
    ['no', [true, true, true]],
  ])(
    'with tls-auth-clients %s, judges a good certificate, none and a foreign one',
    async (mode, expected) => {
      const { port } = await startTls({ 'tls-auth-clients': mode });
      expect(
        await Promise.all([identity('client'), {}, identity('stranger')].map((one) => answers(port, one))),
      ).toEqual(expected);
    },
  );

  it.each([
    ['TLSv1.2', [true, false]],
    ['TLSv1.3', [false, true]],
    ['', [true, true]],
  ])('keeps to tls-protocols %j', async (protocols, expected) => {
    const { port } = await startTls({ 'tls-protocols': protocols, 'tls-auth-clients': 'no' });
    const versions = ['TLSv1.2', 'TLSv1.3'] as const;
    expect(
      await Promise.all(versions.map((one) => answers(port, { minVersion: one, maxVersion: one }))),
    ).toEqual(expected);
  });

  it('counts a handshake toward maxclients, and ends one that drags on', async () => {
    const clock = manualClock();
    const { port } = await startTls({ maxclients: 1 }, { clock });
    const slow = await rawSocket(port);
    slow.write('\x16\x03', 'latin1');
    expect(await answers(port, identity('client'))).toBe(false);
    await clock.advance('10s');
    await readAll(slow);
    await expect.poll(() => answers(port, identity('client')), { timeout: 20_000 }).toBe(true);
  });

  it.each([
    [{ 'tls-cert-file': '' }, "needs 'tls-cert-file'"],
    [{ 'tls-key-file': 'absent' }, "Cannot read 'tls-key-file'"],
    [{ 'tls-key-file': 'client.key' }, 'does not belong'],
    [{ 'tls-key-file': 'locked.key' }, 'is encrypted'],
    [{ 'tls-ca-cert-file': '' }, 'to check clients against'],
  ])('says what is wrong with %j', async (config, reason) => {
    await expect(startTls(config)).rejects.toThrow(reason);
  });
});

describe.skipIf(process.platform === 'win32')('a Unix socket', () => {
  const startOn = (unixsocket: string) => start({ port: undefined, config: { port: 0, unixsocket } });

  it('serves with no TCP, has its mode, and is removed at the end', async () => {
    const configFile = confFile('port 0\nunixsocket $HERE/socket\nunixsocketperm 660');
    const server = await start({ port: undefined, configFile });
    const path = await server.setting('unixsocket');
    expect([server.url, server.port, statSync(path).mode & 0o777]).toEqual([`unix://${path}`, 0, 0o660]);
    const client = await createClient({ socket: { path, tls: false } }).connect();
    expect(await client.sendCommand(['CLIENT', 'INFO'])).toContain(`addr=${path}:0`);
    await client.close();
    await server.close();
    expect(existsSync(path)).toBe(false);
  });

  it.skipIf(!CLI)('serves redis-cli', async () => {
    const path = join(folderWith(), 'socket');
    await startOn(path);
    expect(await redisCli('-s', path, 'PING')).toBe('PONG');
  });

  it('replaces a stale socket, but not a live one or another file', async () => {
    const folder = folderWith({ notes: 'keep' });
    const path = join(folder, 'socket');
    spawnSync(process.execPath, [
      '-e',
      "net.createServer().listen(process.argv[1], () => process.kill(process.pid, 'SIGKILL'))",
      path,
    ]);
    expect(statSync(path).isSocket()).toBe(true);
    await startOn(path);
    await expect(startOn(path)).rejects.toThrow('taken by another program');
    expect(await new RespClient(connectPlain(path)).value('PING')).toBe('PONG');
    await expect(startOn(join(folder, 'notes'))).rejects.toThrow('no socket');
    await expect(startOn(join(folder, 'x'.repeat(120)))).rejects.toThrow('too long');
  });

  it('leaves no port open when it cannot be made', async () => {
    const port = await freePort();
    await expect(
      serve({ port, config: { unixsocket: join(folderWith(), 'absent/socket') } }),
    ).rejects.toThrow('Cannot listen');
    expect((await start({ port })).port).toBe(port);
  });
});
