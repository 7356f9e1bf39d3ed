import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { embeddedEngine, numbered, type EmbeddedEngine } from '../../../test/support/embedded-engine.ts';

async function countOnes({ call }: EmbeddedEngine, name: string, items: string[], key = 'f') {
  let count = 0;
  for (let from = 0; from < items.length; from += 5000) {
    for (const one of (await call(name, key, ...items.slice(from, from + 5000))) as number[]) count += one;
  }
  return count;
}

describe('the error rate', () => {
  const strangers = numbered('stranger:', 100_000);

  it.each([
    [0.01, 5000, 2],
    [0.001, 5000, 2],
    [1 / 64, 5000, 1],
    [0.5, 2000, 4],
    [0.001, 20, 1],
  ])(
    'holds at %f for 1 and 10 times a capacity of %i, with expansion %i',
    async (rate, capacity, expansion) => {
      const server = embeddedEngine();
      await server.call('BF.RESERVE', 'f', rate, capacity, 'EXPANSION', expansion);
      for (const times of [1, 10]) {
        const members = numbered('用户:', capacity * times);
        await countOnes(server, 'BF.MADD', members);
        expect(await countOnes(server, 'BF.MEXISTS', members)).toBe(members.length);
        expect((await countOnes(server, 'BF.MEXISTS', strangers)) / strangers.length).toBeLessThan(rate);
      }
    },
  );

  it('holds in a full filter that does not scale, which then refuses only new items', async () => {
    const server = embeddedEngine();
    await server.call('BF.RESERVE', 'f', 1 / 128, 5000, 'NONSCALING');
    let id = 0;
    while ((await server.call('BF.CARD', 'f')) !== 5000) await server.call('BF.ADD', 'f', `m${id++}`);
    expect((await countOnes(server, 'BF.MEXISTS', strangers)) / strangers.length).toBeLessThan(1 / 128);
    await expect(server.call('BF.ADD', 'f', 'new')).rejects.toThrow('ERR non scaling filter is full');
    expect(await server.call('BF.ADD', 'f', 'm0')).toBe(0);
  });
});

it.each([
  ['BF.RESERVE f 0.01 10', 'ERR item exists'],
  ['BF.RESERVE n x 10', 'ERR bad error rate'],
  ['BF.RESERVE n 1 10', 'ERR (0 < error rate range < 1)'],
  ['BF.RESERVE n 1e-300 10', 'ERR error rate must be at least 1e-18'],
  ['BF.RESERVE n 0.01 1.5', 'ERR bad capacity'],
  ['BF.RESERVE n 0.01 0', 'ERR (capacity should be larger than 0)'],
  ['BF.RESERVE n 0.01 9223372036854775807', 'ERR the filter would take more than 536870912 bytes'],
  ['BF.RESERVE n 0.01 10 EXPANSION', 'ERR no expansion'],
  ['BF.RESERVE n 0.01 10 EXPANSION 32769', 'ERR bad expansion'],
  ['BF.RESERVE n 0.01 10 EXPANSION 2 NONSCALING', 'Nonscaling filters cannot expand'],
  ['BF.RESERVE n 0.01 10 SCALING', 'ERR syntax error'],
  ['BF.INSERT n NOCREATE ITEMS a', 'ERR not found'],
  ['BF.INSERT n NOCREATE CAPACITY 5 ITEMS a', 'ERR NOCREATE cannot be used'],
  ['BF.INSERT n CAPACITY x ITEMS a', 'Bad capacity'],
  ['BF.INSERT n ERROR 2 ITEMS a', 'Bad error rate'],
  ['BF.INSERT n EXPANSION -1 ITEMS a', 'Bad expansion'],
  ['BF.INSERT n a b', 'Unknown argument received'],
  ['BF.INSERT n CAPACITY 5', 'wrong number of arguments'],
  ['BF.INSERT n NONSCALING ITEMS', 'wrong number of arguments'],
  ['BF.INFO n', 'ERR not found'],
  ['BF.INFO f COLOR', 'Invalid information value'],
  ['BF.ADD text a', 'WRONGTYPE'],
  ['BF.RESERVE text 0.01 10', 'WRONGTYPE'],
  ['BF.EXISTS list a', 'WRONGTYPE'],
])('refuses %s', async (words, message) => {
  const { call } = embeddedEngine();
  await Promise.all([
    call('BF.ADD', 'f', 'a'),
    call('SET', 'text', 'x'.repeat(50)),
    call('RPUSH', 'list', 'a'),
  ]);
  await expect(call(...words.split(' '))).rejects.toThrow(message);
  expect(await call('DBSIZE')).toBe(3);
});

it('keeps its deadline as it grows, and stops growing at the largest string', async () => {
  const { call } = embeddedEngine({ 'proto-max-bulk-len': '1mb' });
  await call('BF.INSERT', 'f', 'CAPACITY', 1, 'EXPANSION', 1000, 'ERROR', 1e-9, 'ITEMS', 'a');
  await call('EXPIRE', 'f', 100);
  await call('BF.MADD', 'f', ...numbered('m', 1000));
  await expect(call('BF.ADD', 'f', 'b')).rejects.toThrow('ERR Maximum expansions reached');
  expect([await call('BF.CARD', 'f'), await call('BF.EXISTS', 'f', 'a'), await call('TTL', 'f')]).toEqual([
    1001, 1, 100,
  ]);
});

describe('the stored format', () => {
  const STORED = Buffer.from(
    '52534246010000007b14ae47e17a843f020000000200020001000000000000004683c0504810018094108200000400',
    'hex',
  );

  it('is the same in every release', async () => {
    const { call } = embeddedEngine();
    await call('BF.INSERT', 'f', 'CAPACITY', 2, 'ITEMS', 'a', '布隆', '🐦');
    await call('SET', 'old', STORED);
    expect(await call('EVAL', "return redis.call('GET', 'f') == redis.call('GET', 'old')", 0)).toBe(1);
    expect(await call('BF.MEXISTS', 'old', 'a', '布隆', '🐦', 'b')).toEqual([1, 1, 1, 0]);
  });

  it('is refused when damaged, or else still holds what is added', async () => {
    const { call } = embeddedEngine();
    const damage = fc.array(fc.tuple(fc.nat(31), fc.oneof(fc.nat(3), fc.nat(255))), {
      minLength: 1,
      maxLength: 3,
    });
    const property = fc.asyncProperty(
      damage,
      fc.constantFrom(0, 0, 0, -1, 1, -20),
      async (changes, resize) => {
        const value = Buffer.concat([STORED], STORED.length + resize);
        for (const [at, byte] of changes) value[at] = byte;
        await call('SET', 'f', value);
        const outcome = await call('BF.MADD', 'f', ...numbered('m', 8)).then(
          async () => String(await call('BF.MEXISTS', 'f', ...numbered('m', 8))),
          (error: Error) => error.message,
        );
        expect(outcome).toMatch(
          /^(1,){7}1$|WRONGTYPE|corrupted Bloom filter|unsupported Bloom filter version/,
        );
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});
