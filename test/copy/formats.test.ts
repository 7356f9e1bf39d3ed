import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { contentsOf } from '../persistence/contents.ts';
import { fill, SPECIMENS } from '../persistence/specimens.ts';
import { hasServer } from '../support/real-servers.ts';
import { copy, copyAsJson, LIBRARY, ourServer, realServer, temporaryFolder } from './support.ts';

const hasAll = hasServer('Redis 7.2') && hasServer('Redis 8') && hasServer('Valkey 9');

describe.skipIf(!hasAll)('redstart copy between formats', () => {
  it('carries every type, database and library through each kind of store', async () => {
    const dir = temporaryFolder();
    const first = await realServer('Redis 8');
    await fill(first.call, [
      ...SPECIMENS,
      ['SELECT', 9],
      ['SET', '\xff\0 binary', 'value', 'PX', 3_600_000],
      ['SET', '\xef\xbb\xbfcaf\xc3\xa9', 'UTF-8, after a byte order mark'],
      ['FUNCTION', 'LOAD', LIBRARY],
    ]);
    const expected = await contentsOf(first.call);
    const count = Object.keys(expected).length;
    const file = join(dir, 'data.rdb');
    const stops = [
      await realServer('Valkey 9'),
      await realServer('Redis 7.2'),
      await realServer('Redis 8'),
      { url: file, call: undefined },
      await ourServer(),
      await realServer('Valkey 9'),
    ];
    let from = first.url;
    for (const { url, call } of stops) {
      expect(await copyAsJson(from, url)).toMatchObject({
        code: 0,
        result: 'complete',
        keys: { copied: count },
        libraries: { copied: 1 },
        comparison: { same: count, differing: 0, sourceChanged: false },
        problems: [],
      });
      from = url;
      if (!call) continue;
      expect(await contentsOf(call)).toEqual(expected);
      expect(await call('FCALL', 'greet', 0)).toBe('hello');
    }
    expect(await contentsOf(first.call)).toEqual(expected);
    expect(readdirSync(dir)).toEqual(['data.rdb']);
    const loaded = await realServer('Redis 7.2', '--dir', dir, '--dbfilename', 'data.rdb');
    expect(await contentsOf(loaded.call)).toEqual(expected);
    expect(await copyAsJson(first.url, from)).toMatchObject({ code: 0, keys: { copied: 0, present: count } });
  });

  it('names a key that cannot be carried and copies the rest, but carries it between servers that have it', async () => {
    const [source, same, older] = [
      await realServer('Redis 8'),
      await realServer('Redis 8'),
      await realServer('Redis 7.2'),
    ];
    await fill(source.call, [
      ['SET', 'plain', 1],
      ['HSET', 'session\n', 'a', 1, 'b', 2],
      ['HEXPIRE', 'session\n', 1000, 'FIELDS', 1, 'a'],
    ]);
    for (const to of [older.url, join(temporaryFolder(), 'out.rdb')]) {
      const { code, stdout, stderr } = await copy(source.url, to);
      expect(code).toBe(2);
      expect(stderr).toContain('Cannot copy key "session\\x0a": it holds hash fields with a TTL');
      expect(stdout).toContain('The copy is incomplete');
    }
    expect(await older.call('KEYS', '*')).toEqual(['plain']);
    expect((await copy(source.url, same.url)).code).toBe(0);
    expect(await same.call('HTTL', 'session\n', 'FIELDS', 1, 'b')).toEqual([-1]);
    expect(((await same.call('HTTL', 'session\n', 'FIELDS', 1, 'a')) as number[])[0]).toBeGreaterThan(900);
  });

  it('carries a stream value of the one length that the servers frame differently', async () => {
    const value = 'x'.repeat(2 ** 14 - 6);
    const stops = [
      await realServer('Redis 7.2'),
      await realServer('Redis 8'),
      await realServer('Valkey 9'),
      await realServer('Redis 7.2'),
    ];
    await fill(stops[0].call, [
      ['XADD', 'stream', '1-1', 'field', value],
      ['XADD', 'stream', '1-2', 'field', 'after'],
    ]);
    const expected = await stops[0].call('XREVRANGE', 'stream', '+', '-');
    for (let at = 1; at < stops.length; at++) {
      expect(await copyAsJson(stops[at - 1].url, stops[at].url)).toMatchObject({ code: 0, problems: [] });
      expect(await stops[at].call('XREVRANGE', 'stream', '+', '-')).toEqual(expected);
    }
  });

  it('names a value that is too large for the target', async () => {
    const source = await realServer('Redis 7.2', '--rdbcompression', 'no');
    const target = await realServer('Redis 7.2', '--proto-max-bulk-len', '1mb');
    await fill(source.call, [
      ['SETRANGE', 'large', 2_000_000, 'x'],
      ['SET', 'small', 1],
    ]);
    expect(await copyAsJson(source.url, target.url)).toMatchObject({
      code: 2,
      keys: { copied: 1, failed: 1 },
      problems: [
        { kind: 'failed', name: 'large', cause: expect.stringContaining('proto-max-bulk-len is 1048576') },
      ],
    });
  });

  it('writes nothing from a file that is damaged or cut short', async () => {
    const [source, target] = [await ourServer(), await ourServer()];
    const file = join(temporaryFolder(), 'data.rdb');
    await source.call('MSET', 'a', 'first', 'b', 'second');
    await copy(source.url, file);
    const bytes = readFileSync(file);
    for (const [damaged, cause] of [
      [bytes.subarray(0, -3), 'ends too soon'],
      [Buffer.from(bytes.toString('latin1').replace('second', 'secund'), 'latin1'), 'checksum is wrong'],
    ] as const) {
      writeFileSync(file, damaged);
      expect(await copy(file, target.url)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
    }
    expect(await target.call('DBSIZE')).toBe(0);
  });
});
