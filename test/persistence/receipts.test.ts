/** What may leave the engine, and when, on a disk that is slow, full or failing. */
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { performance } from 'node:perf_hooks';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import type { Directives } from '../../src/engine/config/statements.ts';
import { Log } from '../../src/server/log.ts';
import { Reception } from '../../src/server/reception.ts';
import { RespClient } from '../support/resp-client.ts';
import { openDurable, withDurable } from './durable.ts';
import { SimulatedDisk, systemError } from './simulated-disk.ts';

async function start(config: Directives = {}) {
  const disk = new SimulatedDisk();
  const store = await openDurable(disk, config);
  const reception = new Reception(store.engine, new Log(console));
  const server = createServer({ allowHalfOpen: true, pauseOnConnect: true }, reception.acceptTcp).listen(
    0,
    '127.0.0.1',
  );
  await once(server, 'listening');
  onTestFinished(async () => {
    await store.close();
    await reception.close();
    server.close();
  });
  await store.idle();
  const steps: string[] = [];
  disk.beforeStep = (step) => void steps.push(step);
  const connect = () => RespClient.connect((server.address() as AddressInfo).port);
  const stall = () => {
    let release!: () => void;
    disk.stall = new Promise<void>((resolve) => (release = resolve));
    return release;
  };
  return { ...store, disk, steps, connect, stall };
}

const readFrom = (disk: SimulatedDisk, ...command: string[]) =>
  withDurable(disk, {}, ({ call }) => call(...command));

describe('writing', () => {
  it('makes one call for all the writes of a turn, from however many callbacks', async () => {
    const { call, steps } = await start();
    const inCallback = (id: number) =>
      new Promise((resolve) => setImmediate(() => resolve(call('SET', `k${id}`, id))));
    await Promise.all(Array.from({ length: 50 }, (_, id) => inCallback(id)));
    expect(steps).toEqual(['write']);
  });

  it('under always, lets the writes of turns in a row share an fsync, but not for ever', async () => {
    const { call, steps } = await start({ appendfsync: 'always' });
    const writeInTurns = async (count: number) => {
      const writes: Promise<unknown>[] = [];
      for (; writes.length < count; await nextTurn()) writes.push(call('SET', 'k', writes.length));
      await Promise.all(writes);
      return steps.splice(0);
    };
    expect(await writeInTurns(4)).toEqual(['write', 'fsync', 'fsynced']);
    expect((await writeInTurns(40)).filter((step) => step === 'fsync').length).toBeGreaterThan(1);
  });

  it('spares a chain of awaited writes most turns, and still lets the event loop run', async () => {
    const { call } = await start();
    let turns = 0;
    let counter = setImmediate(function count() {
      turns++;
      counter = setImmediate(count);
    });
    for (let id = 0; id < 3000; id++) await call('SET', 'k', id);
    clearImmediate(counter);
    expect(turns).toBeGreaterThan(2);
    expect(turns).toBeLessThan(30);
  });

  it.each([
    ['everysec', 1],
    ['no', 0],
  ])('under %s, syncs %i times in a second', async (appendfsync, count) => {
    const { call, steps, disk, idle } = await start({ appendfsync });
    for (const id of [1, 2, 3]) await call('SET', 'k', id);
    await disk.clock.advance('1s');
    await idle();
    expect(steps.filter((step) => step === 'fsync')).toHaveLength(count);
  });

  it('answers WAITAOF once the write is synced', async () => {
    const { call, disk } = await start({ appendfsync: 'no' });
    await call('SET', 'k', 'v');
    expect(await call('WAITAOF', 1, 0, 0)).toEqual([1, 0]);
    for (let tries = 0; tries < 5; tries++)
      expect(await readFrom(disk.after('power cut'), 'GET', 'k')).toBe('v');
  });

  it('lets no answer, read, message or pop leave before the fsync, in process or by socket', async () => {
    const { call, backend, connect, stall, engine } = await start({ appendfsync: 'always' });
    const [writer, reader, subscriber, popper] = await Promise.all([1, 2, 3, 4].map(connect));
    const heard: string[] = [];
    const hear = (what: string) => () => void heard.push(what);
    await subscriber.call('SUBSCRIBE', 'news');
    await backend.subscribe('channel', 'news', hear('message'));
    const waits = [
      call('BLPOP', 'a', 0).then(hear('pop')),
      popper.call('BLPOP', 'b', 0).then(hear('socket pop')),
    ];
    await expect.poll(() => engine.blocking.keyCount).toBe(2);
    const release = stall();
    const script =
      "redis.call('PUBLISH', 'news', 1) redis.call('RPUSH', 'a', 1, 2) redis.call('RPUSH', 'b', 1)";
    waits.push(
      writer.call('EVAL', script, 0).then(hear('socket write')),
      subscriber.read().then(hear('socket message')),
    );
    await expect.poll(() => engine.blocking.keyCount).toBe(0);
    waits.push(call('LLEN', 'a').then(hear('read')), reader.call('LLEN', 'a').then(hear('socket read')));
    await sleep(50);
    expect(heard).toEqual([]);
    release();
    await Promise.all(waits);
    expect(heard).toHaveLength(7);
  });

  it('shows no write that came during its first rewrite before that is synced too', async () => {
    const { call, disk, log } = await start({ appendfsync: 'always', appendonly: 'no' });
    await call('CONFIG', 'SET', 'appendonly', 'yes');
    let count = 0;
    for (; !log.current; await nextTurn()) count = (await call('INCR', 'count')) as number;
    expect(await call('GET', 'count')).toBe(String(count));
    const images = Array.from({ length: 10 }, () => disk.after('power cut'));
    for (const image of images) expect(await readFrom(image, 'GET', 'count')).toBe(String(count));
  });

  it('answers a socket after the fsync that holds its write, though later writes need another', async () => {
    const { call, connect, stall, log } = await start({ appendfsync: 'always' });
    const client = await connect();
    const releaseFirst = stall();
    const first = client.value('SET', 'a', 1);
    await expect.poll(() => log.isSyncing).toBe(true);
    await nextTurn();
    const releaseSecond = stall();
    let isSecondKept = false;
    const second = call('SET', 'b', 2).then(() => (isSecondKept = true));
    releaseFirst();
    expect([await first, isSecondKept]).toEqual(['OK', false]);
    releaseSecond();
    await second;
  });

  it('keeps answering a socket whose output grows during every fsync, and never too early', async () => {
    const { call, connect, log } = await start({ appendfsync: 'always' });
    const subscriber = await connect();
    await subscriber.call('SUBSCRIBE', 'news');
    const positions: number[] = [];
    let isOver = false;
    const publishing = (async () => {
      while (!isOver) {
        void call('EVAL', "redis.call('PUBLISH', 'news', redis.call('INCR', 'n'))", 0);
        positions.push(log.position);
        await nextTurn();
      }
    })();
    for (let count = 0; count < 200; count++) {
      expect((await subscriber.read()).items[2].text).toBe(String(count + 1));
      expect(log.syncedPosition).toBeGreaterThanOrEqual(positions[count]);
    }
    isOver = true;
    await publishing;
  });
});

describe('under always, after an fsync has answered one socket while another wrote', () => {
  async function split() {
    let nowMs = 0;
    const spy = vi.spyOn(performance, 'now').mockImplementation(() => nowMs);
    const store = await start({ appendfsync: 'always' });
    onTestFinished(() => spy.mockRestore());
    const { connect, stall, steps, log } = store;
    const [early, late] = [await connect(), await connect()];
    const round = async () => {
      steps.length = 0;
      const release = stall();
      const first = early.value('SET', 'a', 1);
      await expect.poll(() => steps).toContain('fsync');
      const { position } = log;
      const second = late.value('INCR', 'b');
      await expect.poll(() => log.position).toBeGreaterThan(position);
      nowMs++;
      steps.length = 0;
      release();
      await first;
      return { second };
    };
    const { second } = await round();
    expect(await Promise.race([second, sleep(20, 'held')])).toBe('held');
    return { ...store, early, second, round, passTime: () => (nowMs += 2) };
  }

  it('the next waits for the first to come back, and serves both', async () => {
    const { early, second, steps, disk } = await split();
    await Promise.all([early.value('SET', 'a', 2), second]);
    expect(steps).toEqual(['fsynced', 'write', 'fsync', 'fsynced']);
    expect(await readFrom(disk.after('power cut'), 'MGET', 'a', 'b')).toEqual(['2', '1']);
  });

  it('the next begins without one that stays away, and the one after does not wait', async () => {
    const { second, passTime, round, disk } = await split();
    passTime();
    await second;
    expect(await readFrom(disk.after('power cut'), 'GET', 'b')).toBe('1');
    await (
      await round()
    ).second;
    expect(await readFrom(disk.after('power cut'), 'GET', 'b')).toBe('2');
  });
});

describe.each(['everysec', 'always'])('under %s', (appendfsync) => {
  it('a full disk keeps the write that met it, refuses later ones, serves reads and recovers', async () => {
    const { call, disk, info, logged, idle } = await start({ appendfsync });
    disk.freeBytes = 10;
    await call('SET', 'k', 'kept');
    await disk.clock.advance('2s');
    await expect(call('SET', 'k', 'refused')).rejects.toThrow(
      'MISCONF Errors writing to the AOF file: ENOSPC',
    );
    expect([await call('GET', 'k'), info().aof_last_write_status]).toEqual(['kept', 'err']);
    expect(await readFrom(disk.after('kill'), 'GET', 'k')).toBe('kept');
    disk.freeBytes = Infinity;
    await disk.clock.advance('1s');
    await idle();
    await call('SET', 'k', 'again');
    expect(await readFrom(disk.after('kill'), 'GET', 'k')).toBe('again');
    expect(logged).toEqual([
      expect.stringContaining('writes are refused'),
      expect.stringContaining('written again'),
    ]);
  });

  it('a write that could not be appended is neither acknowledged nor shown', async () => {
    const { call, disk, connect, idle } = await start({ appendfsync });
    const client = await connect();
    const fill = () => Object.assign(disk, { freeBytes: 10, isContested: true });
    const recover = async () => {
      disk.freeBytes = Infinity;
      await disk.clock.advance('2s');
      await idle();
    };
    fill();
    await expect(call('SET', 'a', 1)).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    await expect(call('GET', 'a')).rejects.toThrow('MISCONF');
    await expect(client.value('GET', 'a')).rejects.toThrow('MISCONF');
    expect(await client.value('INFO', 'persistence')).toContain('aof_last_write_status:err');
    await recover();
    fill();
    client.send('SET', 'b', '2');
    expect(await client.readToEnd()).toEqual([]);
    await recover();
    expect(await call('MGET', 'a', 'b')).toEqual(['1', '2']);
    expect(await readFrom(disk.after('kill'), 'MGET', 'a', 'b')).toEqual(['1', '2']);
  });

  it('a file whose fsync failed is rewritten from memory, and not trusted again', async () => {
    const { call, disk, idle, engine } = await start({ appendfsync });
    disk.beforeStep = (step) => {
      if (step === 'fsync') throw systemError('EIO');
    };
    const outcome = await call('SET', 'k', 'v').catch((error) => error.code);
    expect(outcome).toBe(appendfsync === 'always' ? 'OUTCOME_UNKNOWN' : 'OK');
    await disk.clock.advance('2s');
    await idle();
    await expect(call('SET', 'k', 'refused')).rejects.toThrow('EIO');
    expect(engine.persistence.syncedPosition).toBe(0);
    disk.beforeStep = () => {};
    await disk.clock.advance('5s');
    await idle();
    await call('SET', 'other', 1);
    for (let tries = 0; tries < 5; tries++)
      expect(await readFrom(disk.after('power cut'), 'GET', 'k')).toBe('v');
  });

  it('nor is it trusted by the next process, if this one is killed before that', async () => {
    const { call, disk, idle } = await start({ appendfsync });
    disk.beforeStep = (step) => {
      if (step === 'fsync') throw systemError('EIO');
    };
    await call('SET', 'k', 'v').catch(() => {});
    await disk.clock.advance('2s');
    await idle();
    const next = disk.after('kill');
    await withDurable(next, { appendfsync: 'always' }, async (store) => {
      await store.call('SET', 'other', 1);
      for (let tries = 0; tries < 10; tries++)
        expect(await readFrom(next.after('power cut'), 'MGET', 'k', 'other')).toEqual(['v', '1']);
    });
    expect(next.list('/data')).not.toContain('redstart.fsync-failed');
  });
});

describe('snapshots', () => {
  it('are taken by rule, and stop writes while they fail', async () => {
    const { call, disk, clock, info, idle } = await start({ appendonly: false, save: '60 2' });
    const tick = () => disk.clock.advance('2s').then(idle);
    await call('SET', 'a', 1);
    await clock.advance('61s');
    await tick();
    expect(info()).toMatchObject({ rdb_saves: 0, rdb_changes_since_last_save: 1 });
    await call('SET', 'b', 2);
    disk.freeBytes = 0;
    await tick();
    expect(info().rdb_last_bgsave_status).toBe('err');
    await expect(call('SET', 'c', 3)).rejects.toThrow('MISCONF Redis is configured to save');
    await expect(call('PING')).rejects.toThrow('MISCONF Redis is configured to save');
    await call('CONFIG', 'SET', 'stop-writes-on-bgsave-error', 'no');
    await call('SET', 'c', 3);
    disk.freeBytes = Infinity;
    await tick();
    await tick();
    expect(info()).toMatchObject({ rdb_last_bgsave_status: 'ok', rdb_changes_since_last_save: 0 });
    expect(await call('LASTSAVE')).toBe(clock.nowMs() / 1000);
    expect(await readFrom(disk.after('power cut'), 'DBSIZE')).toBe(3);
  });

  it('are of the instant of BGSAVE, and take turns with rewrites', async () => {
    const { call, disk, idle, info } = await start();
    await call('SET', 'k', 'before');
    const commands = [['BGSAVE'], ['SET', 'k', 'after'], ['BGSAVE'], ['SAVE'], ['BGREWRITEAOF']];
    expect(
      await Promise.all(commands.map((command) => call(...command).catch((error) => error.message))),
    ).toEqual([
      'Background saving started',
      'OK',
      'ERR Background save already in progress',
      'ERR Background save already in progress',
      'Background append only file rewriting scheduled',
    ]);
    await idle();
    expect(info()).toMatchObject({
      aof_rewrites: 2,
      aof_rewrite_scheduled: 0,
      rdb_changes_since_last_save: 1,
    });
    expect(
      await withDurable(disk.after('kill'), { appenddirname: 'none' }, (store) => store.call('GET', 'k')),
    ).toBe('before');
  });

  it.each([
    ['takes them', 0],
    ['refuses one', 1],
  ])('write what comes while a rewrite waits for the disk, if that %s', async (_, faults) => {
    const { call, disk, idle, info, stall, steps } = await start();
    const draft = '/data/appendonlydir/appendonly.aof.2.incr.aof';
    const release = stall();
    await call('BGREWRITEAOF');
    await expect.poll(() => steps).toContain('fsync');
    let faultsLeft = faults;
    disk.beforeStep = (step, path) => {
      if (step === 'write' && path === draft && faultsLeft-- > 0) throw systemError('EIO');
    };
    for (let id = 0; id < 10; id++) await call('APPEND', 'k', 'v'.repeat(100_000));
    expect(disk.stat(draft)!.size > 700_000).toBe(faults === 0);
    expect(await readFrom(disk.after('kill'), 'STRLEN', 'k')).toBe(1_000_000);
    release();
    await idle();
    expect(info()).toMatchObject({ aof_rewrites: 2, aof_last_bgrewrite_status: 'ok' });
    expect(await readFrom(disk.after('power cut'), 'STRLEN', 'k')).toBe(1_000_000);
  });

  it('keep the AOF small once it has grown', async () => {
    const { call, disk, idle, info } = await start({ 'auto-aof-rewrite-min-size': '10kb' });
    for (let id = 0; id < 1000; id++) await call('SET', 'k', id);
    await disk.clock.advance('1s');
    await idle();
    expect(info().aof_current_size).toBeLessThan(1000);
    expect(disk.list('/data/appendonlydir').toSorted()).toEqual([
      'appendonly.aof.2.base.rdb',
      'appendonly.aof.2.incr.aof',
      'appendonly.aof.manifest',
    ]);
  });
});
