import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openEmbedded } from '../../src/backends/embedded/index.ts';
import { open } from '../../src/index.ts';
import { Draw } from '../differential/harness/draw.ts';
import { folderWith } from '../server/support.ts';
import { runProgram, startProxy } from '../support/faults.ts';
import { encodeCommand, plain } from '../support/resp-client.ts';
import {
  caughtUp,
  EMPTY_RDB,
  eventually,
  FAKE_ID,
  fullSync,
  listen,
  ROUNDS,
  startFakePrimary,
  startPair,
  startPeer,
  stream,
} from './support.ts';

/** A replica that has loaded an empty snapshot from a primary that the test plays. */
async function startScripted(config = {}) {
  const [primary, replica] = await Promise.all([startFakePrimary(), startPeer('Redstart', config)]);
  await replica.follow(primary);
  const link = await primary.nextRequest();
  link.send(fullSync());
  let offset = 0;
  const apply = async (bytes: string) => {
    link.send(bytes);
    await replica.shows({ master_link_status: 'up', master_repl_offset: String((offset += bytes.length)) });
  };
  return { primary, replica, link, apply };
}

const rdbWith = (key: string) =>
  EMPTY_RDB.replace('\xff', `\0${String.fromCharCode(key.length)}${key}\x01v\xff`);

describe('a replica', () => {
  it('refuses writes, in transactions and scripts too', async () => {
    const { replica } = await startPair();
    const replies = await replica.pipeline([
      ['SET', 'a', 1],
      ['EVAL', 'return redis.call("SET", "a", 1)', 0],
      ['EVAL', '#!lua\nreturn 1', 0],
      ['EVAL', '#!lua flags=no-writes\nreturn redis.call("DBSIZE")', 0],
      ['MULTI'],
      ['SET', 'a', 1],
      ['EXEC'],
    ]);
    const codes = replies.map(({ text }) => text!.split(' ')[0]);
    expect(codes).toEqual(['READONLY', 'READONLY', 'READONLY', '0', 'OK', 'READONLY', 'EXECABORT']);
    expect(await replica.call('HELLO')).toContain('replica');
    expect(await replica.call('CLIENT', 'LIST', 'TYPE', 'master')).toMatch(/flags=M/);
  });

  it('runs none of a transaction that was queued while it was a primary, and wakes blocked clients', async () => {
    const [primary, replica] = await Promise.all([startFakePrimary(), startPeer()]);
    const [queuing, blocked] = await Promise.all([replica.open(), replica.open()]);
    await queuing.pipeline([['MULTI'], ['SET', 'a', 1]]);
    blocked.send('BLPOP', 'list', 0);
    await replica.shows({ blocked_clients: '1' });
    await replica.follow(primary);
    await expect(queuing.value('EXEC')).rejects.toThrow(/^EXECABORT .* READONLY/);
    expect((await blocked.read()).text).toMatch(/^UNBLOCKED/);
  });

  it('hides a key whose time has passed, and leaves its end to the primary', async () => {
    const { replica, apply } = await startScripted({ maxmemory: 1, 'maxmemory-policy': 'allkeys-random' });
    await apply(stream('SET a 1 PXAT 5', 'SET b 1', 'PEXPIREAT b 5', 'SET c 1 PXAT 5'));
    expect(await replica.call('MGET', 'a', 'b')).toEqual([null, null]);
    expect(await replica.call('SCAN', 0)).toEqual(['0', []]);
    expect(await replica.call('PFCOUNT', 'a')).toBe(0);
    expect(await replica.call('DBSIZE')).toBe(3);
    await apply(stream('INCR a', 'PERSIST a', 'DEL b'));
    expect(await replica.call('GET', 'a')).toBe('2');
    await replica.call('CONFIG', 'SET', 'maxmemory', 0);
    await replica.call('REPLICAOF', 'NO', 'ONE');
    await replica.shows({ db0: expect.stringMatching(/^keys=1,/), expired_keys: '1', evicted_keys: '0' });
  });

  it('lets its own writes replace an overdue key when it is writable', async () => {
    const { replica, apply } = await startScripted({ 'replica-read-only': 'no' });
    await apply(stream('SET a 7 PXAT 5'));
    expect(await replica.call('INCR', 'a')).toBe(1);
    expect(await replica.call('DBSIZE')).toBe(1);
  });

  it('tells blocked clients, watchers, trackers and subscribers of what it applies', async () => {
    const { replica, apply } = await startScripted({ 'notify-keyspace-events': 'E$' });
    const [reader, watcher, listener] = await Promise.all([replica.open(), replica.open(), replica.open(3)]);
    reader.send('XREAD', 'BLOCK', 0, 'STREAMS', 's', 0);
    await watcher.value('WATCH', 'a');
    await listener.pipeline([
      ['CLIENT', 'TRACKING', 'ON'],
      ['GET', 'a'],
    ]);
    listener.send('PSUBSCRIBE', '*');
    await listener.read();
    await replica.shows({ blocked_clients: '1' });
    await apply(stream('SET a 1', 'XADD s 1-1 f v', 'PUBLISH news hello'));
    expect(plain(await reader.read())).toEqual([['s', [['1-1', ['f', 'v']]]]]);
    expect(plain((await watcher.pipeline([['MULTI'], ['EXEC']]))[1])).toBeNull();
    await listener.call('PING');
    expect(listener.pushes.map((push) => String(plain(push))).toSorted()).toEqual([
      'invalidate,a',
      'pmessage,*,__keyevent@0__:set,a',
      'pmessage,*,news,hello',
    ]);
  });

  it('neither applies nor counts a transaction that was cut short', async () => {
    const { primary, replica, link, apply } = await startScripted();
    const before = `${stream('SELECT 3')}\n`;
    const transaction = stream('MULTI', 'INCR a', 'SELECT 4', 'INCR b', 'EXEC');
    await apply(before);
    link.send(transaction.slice(0, -1));
    link.hangUp();
    const again = await primary.nextRequest();
    expect(again.words).toEqual(['PSYNC', FAKE_ID, String(before.length + 1)]);
    expect(await replica.call('INFO', 'keyspace')).not.toContain('keys=');
    again.send(`+CONTINUE\r\n${transaction}`);
    await replica.shows({ db3: expect.stringContaining('keys=1'), db4: expect.stringContaining('keys=1') });
  });

  it.each([
    [['NEWFANGLED private'], 'its NEWFANGLED cannot be applied: Redstart has no such command'],
    [['LPUSH a private'], 'its LPUSH cannot be applied: WRONGTYPE'],
    [['MULTI', 'SET a 2', 'HSETEX h PXAT 9 FIELDS 1 f private', 'EXEC'], 'its HSETEX cannot be applied'],
    [['CONFIG SET requirepass private'], 'not a command that changes data'],
    [['XCLAIM private group ann 0 1-1'], 'NOGROUP'],
    [['SELECT 99'], 'DB index is out of range'],
  ])('stops serving at %j, and says why', async (commands, reason) => {
    const { replica, link, apply } = await startScripted();
    await apply(stream('SET a 1'));
    link.send(stream(...commands, 'SET a 3'));
    await replica.shows({
      replica_halted: '1',
      slave_priority: '0',
      master_link_error: expect.stringContaining(reason),
    });
    await expect(replica.call('GET', 'a')).rejects.toThrow(reason);
    await expect(replica.call('EVAL', 'return redis.call("GET", "a")', 0)).rejects.toThrow(/^MASTERDOWN/);
    expect(replica.logged.at(-1)).toContain(reason);
    expect(replica.logged.join()).not.toContain('private');
    await replica.call('REPLICAOF', 'NO', 'ONE');
    expect(await replica.call('GET', 'a')).toBe('1');
  });

  it('is LOADING during a full sync, and keeps its data unless that succeeds', async () => {
    const [primary, replica] = await Promise.all([startFakePrimary(), startPeer()]);
    const watcher = await replica.open();
    await replica.call('SET', 'old', 1);
    await replica.follow(primary);
    const beginLoad = async () => {
      const link = await primary.nextRequest();
      link.send(fullSync(rdbWith('new')).slice(0, -4));
      await eventually(() => expect(replica.call('GET', 'old')).rejects.toThrow(/^LOADING/));
      expect((await replica.info()).loading).toBe('1');
      return link;
    };
    (await beginLoad()).hangUp();
    await eventually(async () => expect(await replica.call('KEYS', '*')).toEqual(['old']));

    await beginLoad();
    await replica.call('REPLICAOF', 'NO', 'ONE');
    expect(await replica.call('KEYS', '*')).toEqual(['old']);

    await replica.follow(primary);
    const link = await beginLoad();
    await watcher.value('WATCH', 'new');
    link.send('\0\0\0\0');
    await eventually(async () => expect(await replica.call('KEYS', '*')).toEqual(['new']));
    expect((await replica.info()).loading).toBe('0');
    expect(plain((await watcher.pipeline([['MULTI'], ['EXEC']]))[1])).toBeNull();
  });

  it('gives up a silent link, and serves no stale data if told not to', async () => {
    const [primary, replica] = await Promise.all([
      startPeer('Redstart', { 'repl-ping-replica-period': 1 }),
      startPeer('Redstart', { 'replica-serve-stale-data': 'no' }),
    ]);
    const proxy = await startProxy(primary.url);
    await replica.follow({ port: Number(new URL(proxy.url).port) });
    await caughtUp(replica, primary);
    proxy.blackhole();
    await primary.call('SET', 'a', 1);
    await replica.call('CONFIG', 'SET', 'repl-timeout', 2);
    await eventually(async () => expect(await replica.call('GET', 'a')).toBe('1'));
    expect(replica.logged.join()).toContain('repl-timeout');
    await primary.call('CONFIG', 'SET', 'requirepass', 'secret');
    proxy.cut();
    await eventually(() => expect(replica.call('GET', 'a')).rejects.toThrow(/^MASTERDOWN/));
    await expect(replica.call('EVAL', 'return 1', 0)).rejects.toThrow(/^MASTERDOWN/);
    expect(await replica.call('EVAL', '#!lua flags=no-writes,allow-stale\nreturn 1', 0)).toBe(1);
  });

  it('signs in as masteruser, and says why when it cannot', async () => {
    const primary = await startPeer('Redstart', { requirepass: 'secret' });
    await primary.call('ACL', 'SETUSER', 'copier', 'on', '>right', '+psync', '+replconf', '+ping');
    const replica = await startPeer('Redstart', { masteruser: 'copier', masterauth: 'hunter2' });
    await replica.follow(primary);
    await replica.shows({ master_link_error: expect.stringContaining('WRONGPASS') });
    expect(replica.logged.join()).not.toContain('hunter2');
    await replica.call('CONFIG', 'SET', 'masterauth', 'right');
    await caughtUp(replica, primary);
    expect(await replica.call('CLIENT', 'KILL', 'TYPE', 'master')).toBe(1);
    await primary.shows({ sync_partial_ok: '1' });
  });

  it('shows no part of a password that a primary quotes in part', async () => {
    const masterauth = 'hunter2'.repeat(30);
    const refusal = `-ERR unknown command 'AUTH', with args beginning with: '${masterauth.slice(0, 128)}' \r\n`;
    const primary = await listen((socket) =>
      socket.on('data', (chunk) => socket.write(chunk.includes('AUTH') ? refusal : '+PONG\r\n')),
    );
    const replica = await startPeer('Redstart', { masterauth });
    await replica.follow(primary);
    await replica.shows({ master_link_error: expect.stringContaining('unknown command') });
    expect(JSON.stringify([replica.logged, await replica.info()])).not.toContain('hunter2');
  });

  it('survives whatever a primary sends', { timeout: 60_000 * ROUNDS }, async () => {
    const replica = await startPeer();
    const commands = stream(
      'SELECT 1',
      'MULTI',
      'RPUSH l a b',
      'SET a 1 PXAT 9',
      'EXEC',
      'PING',
      'REPLCONF GETACK *',
    );
    const sound = [
      fullSync(rdbWith('key')) + commands,
      `\n+FULLRESYNC ${FAKE_ID} 7\r\n\n$EOF:${FAKE_ID}\r\n${rdbWith('key')}${FAKE_ID}${commands}`,
    ];
    const junk = [
      '\r\n',
      '*',
      '$',
      '-1',
      '9'.repeat(12),
      '\xff',
      '\xfe\x3f',
      '\x80\xff\xff\xff\xff',
      stream('EXEC'),
      stream('MULTI'),
      encodeCommand(['']),
    ];
    for (let seed = 0; seed < 100 * ROUNDS; seed++) {
      const draw = new Draw(seed);
      let bytes = draw.pick(sound);
      for (let left = draw.between(1, 3); left > 0; left--) {
        const at = draw.between(0, bytes.length);
        const noise = draw.chance(0.5) ? draw.pick(junk) : String.fromCharCode(draw.between(0, 255));
        bytes = bytes.slice(0, at) + noise + bytes.slice(at + draw.between(0, 2));
      }
      const primary = await startFakePrimary();
      await replica.follow(primary);
      const link = await primary.nextRequest();
      link.send(bytes);
      link.hangUp();
      await replica.shows({ master_link_error: expect.any(String) });
      await replica.call('REPLICAOF', 'NO', 'ONE');
      expect(await replica.call('FLUSHALL')).toBe('OK');
    }
    expect(replica.logged.join('\n')).not.toMatch(/internal error|TypeError|undefined/);
  });
});

describe("open('memory:') with replicaof", () => {
  const logger = { warn() {}, error() {} };
  const following = ({ port }: { port: number }) => ({ logger, config: { replicaof: `127.0.0.1 ${port}` } });

  it('resolves once it has the data, and then follows', async () => {
    const primary = await startFakePrimary();
    const opening = open('memory:', following(primary));
    const link = await primary.nextRequest();
    expect(await Promise.race([opening, sleep(30, 'waiting')])).toBe('waiting');
    link.send(fullSync(rdbWith('key')));
    const store = await opening;
    onTestFinished(() => store.close());
    expect(await store.call('GET', 'key')).toBe('v');
    link.send(stream('APPEND key !'));
    await eventually(async () => expect(await store.call('GET', 'key')).toBe('v!'));
    await expect(store.call('SET', 'key', 1)).rejects.toThrow('read only replica');
  });

  it('waits past the timeout for a primary that shows that it is alive', async () => {
    const primary = await startFakePrimary();
    const opening = openEmbedded({ ...following(primary), timeoutMs: 1000 });
    const link = await primary.nextRequest();
    for (let left = 12; left > 0; left--) await sleep(100, link.send('\n'));
    link.send(fullSync());
    const replica = await opening;
    expect(await replica.call(['DBSIZE'])).toBe(0);
    await replica.close();
  });

  it.each([
    ['hangs up', (socket) => socket.end(), 'closed the connection'],
    ['is silent', () => {}, 'silent'],
  ])('gives up on a primary that %s, unless its folder has data to serve', async (_, accept, reason) => {
    const options = { ...following(await listen(accept)), dir: folderWith(), timeoutMs: 200 };
    await expect(openEmbedded(options)).rejects.toMatchObject({
      code: 'UNAVAILABLE',
      message: expect.stringContaining(reason),
    });
    const earlier = await open(`file:${options.dir}`);
    await earlier.call('SET', 'old', 1);
    await earlier.close();
    const replica = await openEmbedded(options);
    expect(await replica.call(['GET', 'old'])).toBe('1');
    await replica.close();
  });

  it('rejects at once for a missing password, or data that it cannot load', async () => {
    const patient = (primary: { port: number }) => open('memory:', { ...following(primary), timeout: '1h' });
    const guarded = await startPeer('Redstart', { requirepass: 'secret' });
    await expect(patient(guarded)).rejects.toMatchObject({ code: 'AUTH_FAILED' });
    const primary = await startFakePrimary();
    const opening = patient(primary);
    (await primary.nextRequest()).send(fullSync(EMPTY_RDB.replace('0010', '0099')));
    await expect(opening).rejects.toMatchObject({ code: 'BAD_DATA' });
  });

  it('does not keep the process alive', async () => {
    const primary = await startPeer();
    await primary.call('SET', 'a', 1);
    const program = `
      import { open } from 'redstart';
      const store = await open('memory:', { config: { replicaof: '127.0.0.1 ${primary.port}' } });
      console.log(await store.call('GET', 'a'));`;
    expect(await runProgram(program)).toBe('1');
  });
});
