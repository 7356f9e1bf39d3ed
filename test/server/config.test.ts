import {
  chmodSync,
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { runInThisContext } from 'node:vm';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Config } from '../../src/engine/config/config.ts';
import { open } from '../../src/index.ts';
import { serve } from '../../src/server/index.ts';
import { hasServer, startRealServer } from '../support/real-servers.ts';
import { RespClient } from '../support/resp-client.ts';
import { confFile, folderWith, start } from './support.ts';

describe('redis.conf', () => {
  it('is read as people write it', async () => {
    const lines = [
      '\uFEFFMAXMEMORY 1GB',
      "  # It's a comment",
      '\trequirepass  "a \\"b\\" é\\x21"  ',
      "masterauth 'it\\'s'",
      'hash-max-ziplist-entries 7',
      'Slave-Read-Only NO',
      'save 1 1',
      'save ""',
      'save 900 1',
      'save "300 10"',
      'client-output-buffer-limit normal 1k 0 0',
      'client-output-buffer-limit slave 1kb 1b 3',
      'user reader on >"open sesame" ~* +get',
      'hz 20',
      'daemonize yes',
    ];
    const server = await start({ configFile: confFile(lines.join('\r\n')) });
    const names = [
      'maxmemory',
      'requirepass',
      'masterauth',
      'hash-max-listpack-entries',
      'replica-read-only',
      'save',
      'hz',
    ];
    expect(await Promise.all(names.map(server.setting))).toEqual([
      '1073741824',
      'a "b" é!',
      "it's",
      '7',
      'no',
      '900 1 300 10',
      '20',
    ]);
    expect(await server.setting('client-output-buffer-limit')).toBe(
      'normal 1000 0 0 slave 1024 1 3 pubsub 33554432 8388608 60',
    );
    const client = await server.client();
    await client.value('AUTH', 'reader', 'open sesame');
    await expect(client.value('SET', 'k', 'v')).rejects.toThrow('NOPERM');
    await server.store.call('CONFIG', 'SET', 'hz', '30', 'save', '1 1');
    expect(server.logged).toEqual([
      expect.stringMatching(/'save' has no effect: .* no folder/),
      'Redstart: these directives have no effect here: hz, daemonize',
    ]);
  });

  it('includes files in order, and yields to options', async () => {
    const configFile = confFile(
      'timeout 1\ndir $HERE\ninclude conf*/*.conf\ninclude none/*\nmaxclients 4\nsave 1 1\nport 1',
      {
        'conf.d/b.conf': 'timeout 3\nmaxclients 3',
        'conf.d/a.conf': 'timeout 2\nmaxmemory 5\ndatabases 2',
        'conf.d/.hidden.conf': 'nonsense',
      },
    );
    const server = await start({ configFile, config: { maxmemory: '1gb', save: ['2 2', '3 3'] } });
    expect(
      await Promise.all(['timeout', 'maxclients', 'databases', 'maxmemory', 'save'].map(server.setting)),
    ).toEqual(['3', '4', '2', '1073741824', '2 2 3 3']);
    expect(server.port).not.toBe(1);
  });

  it.each([
    ['maxmemroy 1', "Unknown directive 'maxmemroy'"],
    ['maxmemory lots', 'must be a memory value'],
    ['maxmemory', 'needs a value'],
    ['bind 127.0.0.1 # here', 'comment'],
    ['cluster-enabled yes', 'Use Redis Cluster'],
    ['loadmodule bloom.so', 'BF commands are built in'],
    ['rename-command CONFIG hunter2', "'user' rule"],
    ['dbfilename ../dump.rdb', 'just a filename'],
    ['include $HERE/redis.conf', 'includes itself'],
    ['include $HERE/absent.conf', 'no such file'],
    ['include $HERE', 'not a file'],
    ['requirepass hunter2 hunter2', 'takes one value'],
    ['requirepass "hunter2', 'quote is not closed'],
    ['requirepass=hunter2', 'Unknown directive'],
    ['user app on <hunter2', "Cannot define the user 'app'"],
  ])('refuses `%s` with its place and no password', async (line, reason) => {
    const configFile = confFile(`# first\n\n${line}\n`);
    const error = await serve({ port: 0, configFile }).catch((caught) => caught);
    expect(error.code).toBe('INVALID_ARGUMENT');
    expect(error.message).toContain(`${configFile}, line 3: `);
    expect(error.message).toContain(reason);
    expect(error.message).not.toMatch(/hunter2|\n/);
  });

  it.each([
    [20, 1, 'nested more than 16 deep'],
    [12, 4, 'more than 1000 files'],
  ])('bounds includes %i deep and %i wide', async (depth, width, reason) => {
    const files = Array.from({ length: depth }, (_, index) => [
      `${index}`,
      `include $HERE/${index + 1}\n`.repeat(width),
    ]);
    const configFile = confFile('include $HERE/0', { ...Object.fromEntries(files), [depth]: '' });
    await expect(serve({ port: 0, configFile })).rejects.toThrow(reason);
  });

  it('refuses UTF-16, and a file that leaves nothing to listen on', async () => {
    await expect(serve({ configFile: confFile(Buffer.from('\uFEFFport 1', 'utf16le')) })).rejects.toThrow(
      'UTF-8',
    );
    await expect(serve({ configFile: confFile('port 0') })).rejects.toThrow("set 'tls-port' or 'unixsocket'");
  });

  it('keeps a log and a pidfile in dir', async () => {
    const dir = folderWith();
    const server = await start({ config: { dir, logfile: 'log', pidfile: 'pid', hz: 1 } });
    const log = () => readFileSync(join(dir, 'log'), 'utf8');
    expect(readFileSync(join(dir, 'pid'), 'utf8')).toBe(`${process.pid}\n`);
    expect(log()).toMatch(/warning: .*hz\n.*notice: Redstart is ready/);
    rmSync(join(dir, 'log'));
    await server.store.call('CONFIG', 'SET', 'loglevel', 'verbose');
    await (await server.client()).value('CONFIG', 'SET', 'loglevel', 'warning');
    await server.close();
    expect(log()).toMatch(/^[^\n]*verbose: Redstart: accepted 127[^\n]*\n$/);
    expect([existsSync(join(dir, 'pid')), server.logged]).toEqual([false, []]);
  });

  it('starts with a warning when neither can be written', async () => {
    const server = await start({
      config: { dir: folderWith(), logfile: 'absent/log', pidfile: 'absent/pid' },
    });
    expect(server.logged).toEqual([expect.stringContaining('logfile'), expect.stringContaining('pidfile')]);
  });
});

describe('an embedded engine', () => {
  it('takes the same directives', async () => {
    const store = await open('memory:', { config: { 'Lua-Time-Limit': 7, hz: 20 } });
    expect(await store.call('CONFIG', 'GET', 'busy-reply-threshold', 'hz')).toEqual([
      'busy-reply-threshold',
      '7',
      'hz',
      '20',
    ]);
    await store.close();
    await expect(open('memory:', { config: { appendonly: 'yes' } })).rejects.toThrow('no folder');
  });

  it('keeps its settings in an object that V8 reads fast', () => {
    setFlagsFromString('--allow-natives-syntax');
    const hasFastProperties = runInThisContext('(object) => %HasFastProperties(object)');
    expect(hasFastProperties(new Config({ maxmemory: '8gb', hz: 1, save: '1 1' }).settings)).toBe(true);
  });
});

describe('CONFIG', () => {
  it('lets no client change a path', async () => {
    const { store } = await start({ config: { 'enable-protected-configs': 'yes' } });
    const paths = (
      (await store.call('CONFIG', 'GET', '*file', '*filename', '*dir', '*dirname', 'unixsocket')) as string[]
    ).filter((_, index) => index % 2 === 0);
    expect(paths).toEqual(
      expect.arrayContaining(['dir', 'dbfilename', 'logfile', 'aclfile', 'tls-key-file']),
    );
    for (const name of paths)
      await expect(store.call('CONFIG', 'SET', name, 'x')).rejects.toThrow(
        /can't set (protected|immutable) config/,
      );
  });

  it.skipIf(!hasServer('Redis 7.2'))("has Redis's names, defaults and errors", async () => {
    const real = await startRealServer('Redis 7.2');
    onTestFinished(() => real.stop());
    const sides = await Promise.all(
      [real.port, (await start()).port].map((port) => RespClient.connect(port, { protocol: 3 })),
    );
    const [theirs, ours] = (await Promise.all(
      sides.map((side) => side.value('CONFIG', 'GET', '*')),
    )) as Record<string, string>[];
    expect(ours).toMatchObject({ ...theirs, port: ours.port, dir: process.cwd() });
    // Listeners are settled at start-up here, samples stop at 64 as in Redis 8, and the rest is free text.
    const differing =
      /^(bind|port$|tls-|requirepass|locale-collate|proc-title|cluster-announce-(host|human)|notify|maxmemory-samples)/;
    for (const name of Object.keys(theirs).filter((one) => !differing.test(one))) {
      for (const value of [theirs[name], 'zz', '1 zz', '-99999999999']) {
        const [expected, actual] = await Promise.all(
          sides.map((side) => side.call('CONFIG', 'SET', name, value)),
        );
        expect.soft(actual.text, `${name} ${value}`).toBe(expected.text);
      }
    }
  });
});

describe('CONFIG REWRITE', () => {
  it('changes only what differs, through a link, and keeps the mode', async () => {
    const real = confFile(
      '# Memory\r\nmaxmemory 1gb\r\n# Idle\r\nlua-time-limit 1\r\nlua-time-limit 2\r\n# End',
    );
    const configFile = join(dirname(real), 'link.conf');
    symlinkSync(real, configFile);
    chmodSync(real, 0o640);
    const { store } = await start({ configFile });
    await store.call('CONFIG', 'SET', 'busy-reply-threshold', '9', 'requirepass', 'a "b"\n');
    for (let round = 0; round < 2; round++) await store.call('CONFIG', 'REWRITE');
    expect(readFileSync(real, 'utf8')).toBe(
      '# Memory\r\nmaxmemory 1gb\r\n# Idle\r\nbusy-reply-threshold 9\r\n# End\r\n# Generated by CONFIG REWRITE\r\nrequirepass "a \\"b\\"\\x0a"\r\n',
    );
    expect([statSync(real).mode & 0o777, lstatSync(configFile).isSymbolicLink()]).toEqual([0o640, true]);
    expect(readdirSync(dirname(real))).toHaveLength(2);
  });

  it('gives the same settings and users after a restart, whatever is included', async () => {
    const configFile = confFile('timeout 1\nuser gone on\ninclude $HERE/more\n', {
      more: 'timeout 2\nsave 1 1\nuser kept on',
    });
    const first = await start({ configFile });
    await first.store.call(
      'CONFIG',
      'SET',
      'timeout',
      '0',
      'save',
      '5 5',
      'hz',
      '7',
      'notify-keyspace-events',
      'KEA',
    );
    await first.store.call('ACL', 'SETUSER', 'app', 'on', '>secret', '~a"b', '+get', '(~x +set)');
    await first.store.call('ACL', 'DELUSER', 'gone');
    await first.store.call('CONFIG', 'REWRITE');
    const second = await start({ configFile });
    const state = async ({ store, port }: typeof first) => [
      ((await store.call('CONFIG', 'GET', '*')) as string[]).filter((word) => word !== String(port)),
      await store.call('ACL', 'LIST'),
    ];
    expect(await state(second)).toEqual(await state(first));
    await first.store.call('ACL', 'DELUSER', 'kept');
    await expect(first.store.call('CONFIG', 'REWRITE')).rejects.toThrow("the user 'kept' has changed");
  });

  it('needs a file', async () => {
    await expect((await start()).store.call('CONFIG', 'REWRITE')).rejects.toThrow(
      'running without a config file',
    );
  });
});
