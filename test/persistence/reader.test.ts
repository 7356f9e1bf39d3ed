import { describe, expect, it } from 'vitest';
import { Slice } from '../../src/bytes/slice.ts';
import { Crc64 } from '../../src/engine/persistence/rdb/crc64.ts';
import { RdbOutput } from '../../src/engine/persistence/rdb/output.ts';
import { RdbReader } from '../../src/engine/persistence/rdb/reader.ts';
import { contentsOf } from './contents.ts';
import { fill, SMALL_SPECIMENS, SPECIMENS } from './specimens.ts';
import { bytesLeftOver, bytesOf, load, save, startEngine, withChecksum } from './support.ts';
import { DAMAGED_VALUES, OLD_VALUES } from './values.ts';

const fileOf = (records: string, header = 'REDIS0010') => withChecksum(bytesOf(`${header}${records}\xff`));
const recordOf = (value: string) => `${value[0]}\x03key${value.slice(1)}`;

async function filled(commands = SMALL_SPECIMENS) {
  const ours = startEngine();
  await fill(ours.call, commands);
  return ours;
}

it('takes the CRC-64 that Redis does', () => {
  expect(new Crc64().update(Slice.fromText('123456789')).digest().readBigUInt64LE()).toBe(
    0xe9c6d914c4b8d9can,
  );
});

it('takes the same sum by blocks as byte by byte', () => {
  const text = Slice.of(Buffer.from(Array.from({ length: 100 }, (_, id) => id * 151)));
  const byByte = new Crc64();
  for (let end = 4; end <= text.length; end++) {
    byByte.update(text.sub(end - 1, end));
    expect(new Crc64().update(text.sub(3, end)).digest()).toEqual(byByte.digest());
  }
});

describe('the RDB reader', () => {
  it.each([
    [1, SMALL_SPECIMENS],
    [13, SMALL_SPECIMENS],
    [4096, SPECIMENS],
    [2 ** 30, SPECIMENS],
  ])('takes chunks of %i bytes', async (chunkBytes, commands) => {
    const [ours, copy] = [await filled(commands), startEngine()];
    const { loadedKeys } = load(copy, save(ours), { chunkBytes });
    expect(await contentsOf(copy.call)).toEqual(await contentsOf(ours.call));
    expect(loadedKeys).toBe(await ours.call('DBSIZE'));
    expect(await bytesLeftOver(copy)).toBe(0);
  });

  it('loads a large collection in steps, with commands between them, and shows it only when whole', async () => {
    const members = Array.from({ length: 30_000 }, (_, id) => `member${id}`);
    const file = save(await filled([['SADD', 'set', ...members]]));
    const { keyspace, call } = startEngine();
    const reader = new RdbReader(keyspace, { onLibrary() {} });
    reader.feed(file);
    const sizes = [];
    while (reader.step() === 'busy') sizes.push(await call('SCARD', 'set'));
    expect(sizes.slice(0, 5)).toEqual([0, 0, 0, 0, 0]);
    expect(await call('SCARD', 'set')).toBe(members.length);
  });

  it('keeps a half-read collection while other values are read between its steps', async () => {
    const pairs = (name: string) => Array.from({ length: 120 }, (_, id) => `${name}${id}`);
    const source = await filled([
      ['SADD', 'set', ...pairs('member')],
      ['RPUSH', 'list', ...pairs('item'.repeat(50))],
    ]);
    const other = await filled([['HSET', 'other', ...pairs('other')]]);
    const payload = (await other.call('DUMP', 'other')) as string;
    const file = save(source);
    const ours = startEngine();
    const reader = new RdbReader(ours.keyspace, { onLibrary() {} });
    for (let at = 0; at < file.length; at += 50) {
      reader.feed(file.subarray(at, at + 50));
      reader.step();
      await other.call('RESTORE', 'other', 0, payload, 'REPLACE');
    }
    reader.end();
    expect(await contentsOf(ours.call)).toEqual(await contentsOf(source.call));
  });

  describe('given a large sorted set', () => {
    const ranked = Array.from({ length: 9000 }, (_, id) => ({ name: `${10_000 + id}`, score: id >> 2 }));
    const fileWith = (members: typeof ranked) => {
      const out = new RdbOutput(false);
      out.count(members.length);
      for (const { name, score } of members) {
        out.string(Slice.fromText(name));
        out.double(score);
      }
      return fileOf(recordOf(`\x05${out.since(0).text()}`));
    };

    it.each([
      ['in order', ranked],
      ['in reverse', ranked.toReversed()],
      ['in no order', ranked.map((_, id) => ranked[(id * 7919) % ranked.length])],
    ])('ranks members that come %s', async (_, members) => {
      const ours = startEngine();
      load(ours, fileWith(members), { chunkBytes: 1000 });
      expect(await ours.call('ZRANGE', 'key', 0, -1, 'WITHSCORES')).toEqual(
        ranked.flatMap(({ name, score }) => [name, `${score}`]),
      );
    });

    it.each([0, 8999])('refuses one that ends with member %i again', async (id) => {
      const ours = startEngine();
      expect(() => load(ours, fileWith([...ranked, { name: ranked[id].name, score: 1e6 }]))).toThrow(
        'a sorted set has the same member twice',
      );
      expect(await bytesLeftOver(ours)).toBe(0);
    });
  });

  it.each([5, 65_536])('tells where the RDB ended, in chunks of %i bytes', async (chunkBytes) => {
    const file = save(await filled());
    const commands = bytesOf('*1\r\n$4\r\nPING\r\n'.repeat(9000));
    const reader = load(startEngine(), Buffer.concat([file, commands]), { chunkBytes });
    expect(reader.offset).toBe(file.length);
    expect(reader.rest().equals(commands)).toBe(true);
  });

  it('finds every truncation, and keeps nothing of a value that was cut', async () => {
    const file = save(await filled());
    const ours = startEngine();
    for (let length = 0; length < file.length; length += 3) {
      expect(() => load(ours, file.subarray(0, length))).toThrow(
        expect.objectContaining({ fault: 'truncated' }),
      );
      expect(await bytesLeftOver(ours)).toBe(0);
    }
  });

  it('checks the checksum, unless the file has none', async () => {
    const file = fileOf('\x00\x01a\x01b');
    file[13] ^= 1;
    expect(() => load(startEngine(), file)).toThrow(
      'Cannot load the RDB at offset 15: the checksum is wrong',
    );
    expect(load(startEngine(), file.fill(0, 15)).loadedKeys).toBe(1);
    expect(save(startEngine({ rdbchecksum: 'no' })).subarray(-8)).toEqual(Buffer.alloc(8));
  });

  it('leaves out overdue keys unless told to keep them, and empty collections', () => {
    const file = fileOf(
      `\xfc\x01${'\0'.repeat(7)}\x00\x01a\x01b\xfd\x01\0\0\0\x01\x01c\x01\x01d\x02\x01e\x00`,
    );
    expect(load(startEngine(), file)).toMatchObject({ loadedKeys: 0, skippedKeys: 3 });
    expect(load(startEngine(), file, { keepsOverdueKeys: true })).toMatchObject({
      loadedKeys: 2,
      skippedKeys: 1,
    });
  });

  it.each(OLD_VALUES)('reads %s', async (_, value, command, expected) => {
    const ours = startEngine();
    load(ours, fileOf(`\xf4\x01\x02\x03${recordOf(value)}`));
    expect(await ours.call(...command)).toEqual(expected);
  });

  it.each(DAMAGED_VALUES)('names the key and the cause when %s', async (cause, value) => {
    const ours = startEngine();
    expect(() => load(ours, fileOf(recordOf(value)))).toThrow(
      expect.objectContaining({ fault: 'damaged', key: 'key', message: expect.stringContaining(cause) }),
    );
    expect(await ours.call('DBSIZE')).toBe(0);
    expect(await bytesLeftOver(ours)).toBe(0);
  });

  it.each([
    ['the RDB at offset 0: it does not begin as an RDB file does', fileOf('', 'SQLite fo')],
    ['the format REDIS0015', fileOf('', 'REDIS0015')],
    ['the format VALKEY081', fileOf('', 'VALKEY081')],
    ["at offset 9: it uses database 16, and 'databases' is 16", fileOf('\xfe\x10')],
    ['key "a" at offset 14: the key is there twice', fileOf('\x00\x01a\x01b\x00\x01a\x01c')],
    ["a module's data on a key", fileOf('\xf3', 'REDIS0013')],
    ['a cluster slot that is being imported', fileOf('\xf3', 'VALKEY080')],
    [
      'key "key" at offset 9: it holds data of the module type ReJSON-RL',
      fileOf(recordOf('\x07\x81\x45\xe2\x52\x38\xdf\x91\x2c\x00')),
    ],
  ])('refuses a file with: %s', (message, file) => {
    expect(() => load(startEngine(), file)).toThrow(message);
  });
});
