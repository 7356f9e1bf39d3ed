import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { manualClock } from '../../src/testing/index.ts';
import { fill } from '../persistence/specimens.ts';
import { startProxy } from '../support/faults.ts';
import { addKeys, copy, copyAsJson, LIBRARY, ourServer, startCopy, temporaryFolder } from './support.ts';

const refusal = (text: string) => ({ code: 1, stdout: '', stderr: expect.stringContaining(text) });

describe('redstart copy', () => {
  it('overwrites keys and libraries only with --replace', async () => {
    const [source, target] = [await ourServer(), await ourServer()];
    await fill(source.call, [
      ['MSET', 'new', 1, 'same', 1, 'timed', 1],
      ['HSET', 'swapped', 'a', 1, 'b', 2],
      ['FUNCTION', 'LOAD', LIBRARY],
    ]);
    await fill(target.call, [
      ['MSET', 'same', 1, 'own', 1],
      ['SET', 'timed', 1, 'EX', 1000],
      ['HSET', 'swapped', 'a', 2, 'b', 1],
      ['FUNCTION', 'LOAD', LIBRARY.replace('hello', 'other')],
    ]);
    const refused = await copyAsJson(source.url, target.url);
    expect(refused).toMatchObject({
      code: 2,
      keys: { copied: 1, present: 1, exists: 2 },
      libraries: { exists: 1 },
    });
    expect(refused.problems.map(({ kind, name, cause }) => `${kind} ${name}: ${cause}`).sort()).toEqual([
      'exists greeter: the target has other content',
      'exists swapped: the target has other content',
      'exists timed: the target has another TTL',
    ]);
    const state = async () => [
      await target.call('HGET', 'swapped', 'a'),
      await target.call('FCALL', 'greet', 0),
    ];
    expect(await state()).toEqual(['2', 'other']);
    expect(await copy(source.url, target.url, '--replace')).toEqual({
      code: 0,
      stderr: 'Copying 4 keys\nComparing 4 keys\n',
      stdout: `Copied 4 keys and 1 library from ${source.url} to ${target.url}.\nCompared content and TTLs: 4 the same, 0 different.\n`,
    });
    expect(await state()).toEqual(['1', 'hello']);
    expect([await target.call('TTL', 'timed'), await target.call('GET', 'own')]).toEqual([-1, '1']);
  });

  it('overwrites a file only with --replace, and never its source', async () => {
    const { url } = await ourServer();
    const file = join(temporaryFolder(), 'data.rdb');
    writeFileSync(file, 'precious');
    expect(await copy(url, file)).toEqual(refusal('exists. Add --replace'));
    expect(await copy(file, `${file}/../data.rdb`, '--replace')).toEqual(refusal('the same data'));
    expect(readFileSync(file, 'utf8')).toBe('precious');
    expect((await copy(url, file, '--replace')).code).toBe(0);
    expect(readFileSync(file, 'latin1')).toMatch(/^REDIS0010/);
  });

  it('knows a store by another address, and copies between its databases', async () => {
    const { url, call } = await ourServer();
    await call('SET', 'key', 1);
    const alias = (await startProxy(url)).url;
    expect(await copy(url, alias, '--replace')).toEqual(refusal('the same data'));
    expect(await copy(`${url}/0`, alias)).toEqual(refusal('the same data'));
    expect((await copy(`${url}/0`, `${alias}/3`)).code).toBe(0);
    expect(await call('INFO', 'keyspace')).toMatch(/db0:keys=1.*\s+db3:keys=1/);
  });

  it('refuses databases that the target has no place for, before it writes', async () => {
    const [source, target] = [await ourServer(), await ourServer({ config: { databases: 2 } })];
    await fill(source.call, [
      ['SET', 'zero', 1],
      ['FUNCTION', 'LOAD', LIBRARY],
      ['SELECT', 5],
      ['SET', 'five', 1],
    ]);
    expect(await copy(source.url, target.url)).toEqual(refusal('keys in database 5'));
    expect(await copy(source.url, `${target.url}/1`)).toEqual(refusal('keys in databases 0, 5'));
    expect([await target.call('DBSIZE'), await target.call('FUNCTION', 'LIST')]).toEqual([0, []]);
    expect((await copy(`${source.url}/5`, target.url)).code).toBe(0);
    expect(await target.call('KEYS', '*')).toEqual(['five']);
  });

  it.each([3_600_000, -3_600_000])(
    'keeps the time that is left when the clocks are %i ms apart',
    async (skewMs) => {
      const [source, target] = [
        await ourServer(),
        await ourServer({ clock: manualClock(Date.now() + skewMs) }),
      ];
      await source.call('SET', 'key', 1, 'EX', 600);
      expect((await copy(source.url, target.url)).code).toBe(0);
      expect(await target.call('TTL', 'key')).toBeGreaterThan(580);
      expect(await target.call('TTL', 'key')).toBeLessThanOrEqual(600);
    },
  );

  it('takes keys that expire meanwhile for no error and no change', async () => {
    const [source, target] = [await ourServer(), await ourServer()];
    await source.call('EVAL', "for n = 1, 4000 do redis.call('SET', n, n, 'PX', n) end", 0);
    const { comparison, problems } = await copyAsJson(source.url, target.url);
    expect({ ...comparison, problems }).toMatchObject({ differing: 0, sourceChanged: false, problems: [] });
  });

  it.each([
    ['written', 'source', ['EVAL', "for n = 1, 10000 do redis.call('INCR', 'key:' .. n) end", 0], 3],
    ['emptied', 'source', ['FLUSHALL'], 3],
    ['emptied', 'target', ['FLUSHALL'], 2],
  ] as const)('says so if it finds %s the %s', async (_, side, command, code) => {
    const ends = { source: await ourServer(), target: await ourServer() };
    await addKeys(ends.source.call, 10_000);
    const running = startCopy(ends.source.url, ends.target.url);
    await running.until('Comparing');
    await ends[side].call(...command);
    expect(await running.ended).toMatchObject({
      code,
      stdout: expect.stringContaining(
        code === 3 ? 'The source changed during the copy' : 'The copy is incomplete',
      ),
    });
  });

  it('goes on after a lost reply', async () => {
    const [source, target] = [await ourServer(), await ourServer()];
    await addKeys(source.call, 1000);
    const [reads, writes] = [await startProxy(source.url), await startProxy(target.url)];
    reads.dropReplyTo('key:77\r');
    writes.dropReplyTo('key:500\r');
    const { code, keys } = await copyAsJson(reads.url, writes.url);
    expect([code, keys.copied + keys.present, await target.call('DBSIZE')]).toEqual([0, 1000, 1000]);
    expect(writes.sent.match(/RESTORE\r\n\$7\r\nkey:500\r/g)).toHaveLength(2);
  });

  it('leaves no file when it is interrupted, and finishes a store on the next run', async () => {
    const [source, target, dir] = [await ourServer(), await ourServer(), temporaryFolder()];
    await addKeys(source.call, 20_000);
    for (const to of [join(dir, 'data.rdb'), target.url]) {
      const running = startCopy(source.url, to);
      await running.until('Copying');
      while (to === target.url && (await target.call('DBSIZE')) === 0);
      running.child.kill('SIGINT');
      expect(await running.ended).toMatchObject({
        code: 130,
        stderr: expect.stringContaining('Interrupted'),
      });
    }
    expect(readdirSync(dir)).toEqual([]);
    const present = await target.call('DBSIZE');
    expect(await copyAsJson(source.url, target.url)).toMatchObject({
      code: 0,
      keys: { present },
      comparison: { same: 20_000 },
    });
  });

  it('stops when the target is full', async () => {
    const [source, target] = [await ourServer(), await ourServer({ config: { maxmemory: 1 } })];
    await addKeys(source.call, 100);
    expect(await copyAsJson(source.url, target.url)).toMatchObject({
      code: 1,
      result: 'stopped',
      error: expect.stringContaining('OOM'),
    });
  });

  it('shows no password', async () => {
    const { port } = await ourServer({ config: { requirepass: 's3cret' } });
    const file = join(temporaryFolder(), 'data.rdb');
    const at = `127.0.0.1:${port}`;
    const runs = await Promise.all([
      copy(`redis://:s3cret@${at}`, file, '--json'),
      copy(`redis://:s3cret-not@${at}`, `${file}.rdb`, '--json'),
      copy(`redis://:s3cret/@${at}`, file),
      copy(`:s3cret@${at}`, file),
      copy(`--from=redis://:s3cret@${at}`, file, file),
    ]);
    expect(runs.map(({ code }) => code)).toEqual([0, 1, 1, 1, 1]);
    expect(JSON.stringify(runs)).not.toContain('s3cret');
  });

  it('makes nothing when the source is missing', async () => {
    const dir = temporaryFolder();
    for (const from of [`file:${dir}/missing`, `${dir}/missing.rdb`]) {
      expect(await copy(from, `file:${dir}/new`)).toEqual(refusal('does not exist'));
    }
    expect(await copy(`file:${dir}`, `${dir}.rdb`)).toEqual(refusal("is no store's folder"));
    expect([readdirSync(dir), existsSync(`${dir}.rdb`)]).toEqual([[], false]);
  });

  it('has help with an example', async () => {
    expect(await copy('--help')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('redstart copy file:./data redis://'),
    });
  });
});
