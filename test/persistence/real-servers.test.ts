import { execFileSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { findTool, hasServer, SERVER_KINDS } from '../support/real-servers.ts';
import { contentsOf, valueOf } from './contents.ts';
import { fill, SMALL_SPECIMENS, SPECIMENS } from './specimens.ts';
import { load, save, startEngine, startReal, temporaryFile, type Call } from './support.ts';

const LIBRARY = "#!lua name=library\nredis.register_function('answer', function() return 42 end)";
const TWO_DATABASES = [...SPECIMENS, ['SELECT', 9], ...SMALL_SPECIMENS];

async function expectPayloadsToMove(from: Call, to: Call) {
  await fill(from, SPECIMENS);
  for (const key of (await from('KEYS', '*')) as string[]) {
    await to('RESTORE', key, 0, (await from('DUMP', key)) as string);
    expect({ key, value: await valueOf(to, key) }).toEqual({ key, value: await valueOf(from, key) });
  }
}

describe.each(SERVER_KINDS)('%s', { timeout: 60_000 }, (kind) => {
  it.skipIf(!hasServer(kind))('restores what the engine dumps', async () => {
    await expectPayloadsToMove(startEngine().call, (await startReal(kind)).call);
  });

  it.skipIf(!hasServer(kind))('dumps what the engine restores', async () => {
    await expectPayloadsToMove((await startReal(kind)).call, startEngine().call);
  });

  it.skipIf(!hasServer(kind))('exchanges a string of the length that releases pack differently', async () => {
    const disputed = 'x'.repeat(16_378);
    const ours = startEngine({ 'hash-max-listpack-value': 20_000 });
    const real = await startReal(kind);
    await ours.call('HSET', 'hash', 'field', disputed);
    await real.call('RESTORE', 'hash', 0, (await ours.call('DUMP', 'hash')) as string);
    await real.call('XADD', 'stream', '1-1', 'field', disputed);
    await ours.call('RESTORE', 'stream', 0, (await real.call('DUMP', 'stream')) as string);
    expect(await contentsOf(ours.call)).toEqual(await contentsOf(real.call));
  });

  it.skipIf(!hasServer(kind))("loads the engine's file", async () => {
    const ours = startEngine();
    await fill(ours.call, TWO_DATABASES);
    const real = await startReal(kind, save(ours, { aux: { ctime: '5' }, libraries: [LIBRARY] }));
    expect(await contentsOf(real.call)).toEqual(await contentsOf(ours.call));
    expect(await real.call('FCALL', 'answer', 0)).toBe(42);
  });

  it.skipIf(!hasServer(kind))('saves a file that the engine loads', async () => {
    const real = await startReal(kind);
    await fill(real.call, [['CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lfu'], ...TWO_DATABASES]);
    await real.call('FUNCTION', 'LOAD', LIBRARY);
    const ours = startEngine();
    const libraries: string[] = [];
    const aux = new Map<string, string>();
    load(ours, await real.save(), {
      onLibrary: (source) => libraries.push(source.text()),
      onAux: (name, value) => aux.set(name, value),
    });
    expect(await contentsOf(ours.call)).toEqual(await contentsOf(real.call));
    expect(libraries).toEqual([LIBRARY]);
    expect(aux.get('redis-bits')).toBe('64');
  });
});

it.skipIf(!findTool('redis-check-rdb'))('writes a file that redis-check-rdb passes', async () => {
  const ours = startEngine({ 'maxmemory-policy': 'allkeys-lru' });
  await fill(ours.call, TWO_DATABASES);
  const { path } = temporaryFile(save(ours, { libraries: [LIBRARY] }));
  expect(execFileSync(findTool('redis-check-rdb')!, [path], { encoding: 'utf8' })).toContain('RDB looks OK');
});

describe('what the engine lacks', () => {
  const FIELD_TTL = [
    ['HSET', 'key', 'a', '1', 'b', '2'],
    ['HEXPIRE', 'key', 1000, 'FIELDS', 1, 'b'],
  ];
  const RELEASED = [
    ['XADD', 'key', '1-1', 'a', '1'],
    ['XGROUP', 'CREATE', 'key', 'group', '0'],
    ['XREADGROUP', 'GROUP', 'group', 'reader', 'STREAMS', 'key', '>'],
    ['XNACK', 'key', 'group', 'FAIL', 'IDS', 1, '1-1'],
  ];

  it.for([
    ['Redis 8', 'hash fields with a TTL', FIELD_TTL],
    ['Redis 8', 'hash fields with a TTL', [...FIELD_TTL, ['HSET', 'key', 'c', 'x'.repeat(100)]]],
    ['Valkey 9', 'hash fields with a TTL', FIELD_TTL],
    ['Redis 8', 'XNACK', RELEASED],
    ['Redis 8', 'XADD IDMP', [['XADD', 'key', 'IDMP', 'producer', 'message', '*', 'a', '1']]],
    ['Redis 8', 'array type', [['ARSET', 'key', 0, 'a']]],
  ] as const)(
    'is refused from %s with the key and the cause: %s',
    async ([kind, cause, commands], { skip }) => {
      skip(!hasServer(kind));
      const real = await startReal(kind);
      for (const command of commands) {
        const [known] = (await real.call('COMMAND', 'INFO', command[0])) as unknown[];
        skip(known === null, `This release has no ${command[0]}`);
        await real.call(...command);
      }
      const ours = startEngine();
      const named = new RegExp(`key.*${cause}`);
      await expect(
        ours.call('RESTORE', 'key', 0, (await real.call('DUMP', 'key')) as string),
      ).rejects.toThrow(named);
      const file = await real.save();
      expect(() => load(ours, file)).toThrow(
        expect.objectContaining({ fault: 'unsupported', key: 'key', message: expect.stringMatching(named) }),
      );
      expect(await ours.call('DBSIZE')).toBe(0);
    },
  );

  it.skipIf(!hasServer('Redis 8'))('does not include a hash whose fields have lost their TTLs', async () => {
    const real = await startReal('Redis 8');
    await fill(real.call, [...FIELD_TTL, ['HPERSIST', 'key', 'FIELDS', 1, 'b']]);
    const ours = startEngine();
    load(ours, await real.save());
    expect(await contentsOf(ours.call)).toEqual(await contentsOf(real.call));
  });
});
