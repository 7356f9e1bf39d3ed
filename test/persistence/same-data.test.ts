/** Random commands of every family must come back the same from the AOF, from a snapshot, and in real servers. */
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, it, test } from 'vitest';
import { everyBasicCommand } from '../differential/families/index.ts';
import { Draw } from '../differential/harness/draw.ts';
import type { Family } from '../differential/harness/family.ts';
import { generate, PROFILES } from '../differential/harness/generate.ts';
import { streams } from '../differential/streams-family.ts';
import { folderWith } from '../server/support.ts';
import { findTool, hasServer, startRealServer, type ServerKind } from '../support/real-servers.ts';
import { RespClient } from '../support/resp-client.ts';
import { contentsOf } from './contents.ts';
import { openDurable, START_MS, withDurable } from './durable.ts';
import { SimulatedDisk } from './simulated-disk.ts';
import { FIRST_SEED, FUZZ_TIMEOUT_MS, ROUNDS_FACTOR, type Call } from './support.ts';

const LIBRARY = "#!lua name=kept\nredis.register_function('one', function() return 1 end)";
const RUN_TWICE = 'redis.pcall(unpack(ARGV)) redis.pcall(unpack(ARGV))';
const WOULD_WAIT = /^block$/i;

const derived: Family = {
  SETBIT: (draw) => [draw.key('string'), draw.between(0, 99), draw.between(0, 1)],
  BITFIELD: (draw) => [draw.key('string'), 'INCRBY', 'i9', draw.between(0, 99), draw.integer()],
  BITOP: (draw) => [draw.pick(['AND', 'XOR']), draw.key('string'), draw.key('string'), draw.key('string')],
  PFADD: (draw) => [draw.key('hll'), draw.many(() => draw.member())],
  PFCOUNT: (draw) => [draw.key('hll')],
  PFMERGE: (draw) => [draw.key('hll'), draw.key('hll')],
  GEOADD: (draw) => [draw.key('geo'), draw.between(-9, 9), draw.between(-9, 9), draw.member()],
  GEOSEARCHSTORE: (draw) => [
    draw.key('geo'),
    draw.key('geo'),
    'FROMLONLAT',
    0,
    0,
    'BYRADIUS',
    900,
    'km',
    draw.maybe(['COUNT', 2, draw.maybe('ANY')]),
  ],
  SORT: (draw) => [
    draw.key(draw.pick(['set', 'list'])),
    draw.pick([['ALPHA'], ['BY', 'nosort'], ['BY', 'w*', 'ALPHA']]),
    'STORE',
    draw.key('list'),
  ],
};
const brief: Family = {
  PEXPIRE: { weight: 6, args: (draw) => [draw.key(), draw.between(1, 60)] },
};
const FAMILIES = [everyBasicCommand, { ...everyBasicCommand, ...derived }, { ...streams, ...derived }];

/** Some commands run in transactions and some in scripts. Gives the settings that it chose. */
async function churn(call: Call, family: Family, seed: number, afterStep?: (step: number) => unknown) {
  const draw = new Draw(seed);
  const { steps, config } = generate(
    family,
    PROFILES[seed % 2 ? 'small values' : 'lowered thresholds'],
    seed,
    2,
  );
  for (const pair of Object.entries(config)) await call('CONFIG', 'SET', ...pair);
  await call('FUNCTION', 'LOAD', 'REPLACE', LIBRARY);
  for (const [step, { command }] of steps.entries()) {
    if (command.some((word) => WOULD_WAIT.test(word))) continue;
    const commands = draw.pick([
      [command],
      [command],
      [['MULTI'], command, command, ['EXEC']],
      [['EVAL', RUN_TWICE, '0', ...command]],
    ]);
    for (const words of commands) await call(...words).catch(() => {});
    await afterStep?.(step);
  }
  return config;
}

/** When a consumer was last seen is not journaled, in Redis either. */
async function dataOf(call: Call) {
  const contents = Object.entries(await contentsOf(call)).map(([key, value]) => [
    key,
    value.replace(/"seen-time":\d+/g, ''),
  ]);
  return { ...Object.fromEntries(contents), library: await call('FCALL', 'one', 0) };
}

test('the AOF and a snapshot give back the same data', { timeout: FUZZ_TIMEOUT_MS }, async () => {
  for (let seed = FIRST_SEED; seed < FIRST_SEED + 18 * ROUNDS_FACTOR; seed++) {
    const disk = new SimulatedDisk();
    const { call, clock, close, idle } = await openDurable(disk);
    // The thresholds matter: as in Redis, a packed sorted set turns a score of -0 into 0.
    const settings = await churn(call, { ...FAMILIES[seed % 3], ...brief }, seed, async (step) => {
      if (step % 10 === 0) await clock.advance(7);
      if (step === 70 && seed % 4 === 0) await call('BGREWRITEAOF');
    });
    await idle();
    await call('SAVE');
    const [appended, saved] = [disk.after('kill'), disk.after('kill')];
    await clock.advance(20);
    const expected = await dataOf(call);
    await close();
    const reload = (image: SimulatedDisk, config = {}) =>
      withDurable(image, { ...settings, ...config }, (store) => dataOf(store.call), clock.nowMs());
    expect(await reload(appended), `the AOF of seed ${seed}`).toEqual(expected);
    expect(await reload(saved, { appenddirname: 'none' }), `the snapshot of seed ${seed}`).toEqual(expected);
  }
});

test('a key that has expired since is replayed as it was', async () => {
  const disk = new SimulatedDisk();
  await withDurable(disk, {}, async ({ call, idle }) => {
    await call('SET', 'based', 1, 'PX', 100);
    await call('BGREWRITEAOF');
    await idle();
    await call('SET', 'gone', 1, 'PX', 100);
    for (const key of ['based', 'gone']) await call('INCR', key);
    await call('PERSIST', 'based');
  });
  const read = withDurable(
    disk,
    { maxmemory: 1 },
    ({ call }) => call('MGET', 'based', 'gone'),
    START_MS + 1000,
  );
  expect(await read).toEqual(['2', null]);
});

async function withReal<Result>(
  kind: ServerKind,
  dir: string,
  args: string[],
  use: (call: Call) => Promise<Result>,
) {
  const server = await startRealServer(kind, {
    args: ['--dir', dir, '--appendonly', 'yes', '--appendfsync', 'no', ...args],
  });
  const client = await RespClient.connect(server.port);
  try {
    return await use((...command) => client.value(...command));
  } finally {
    client.close();
    await server.stop();
  }
}

/** Without deadlines that could pass during the test. */
async function lastingData(call: Call) {
  for (let db = 15; db >= 0; db--) {
    await call('SELECT', db);
    for (const key of (await call('KEYS', '*')) as string[])
      await call('PEXPIREAT', key, 4_102_444_800_000, 'XX');
  }
  return dataOf(call);
}

describe.each(['Redis 7.2', 'Redis 8', 'Valkey 9'] as const)('%s', (kind) => {
  it.skipIf(!hasServer(kind))('opens our folder, which passes the checking tools', async () => {
    const dir = folderWith();
    const use = async ({ call, idle }: { call: Call; idle: () => Promise<void> }) => {
      await churn(call, FAMILIES[1], 1, (step) => step === 99 && call('BGREWRITEAOF'));
      await call('XADD', 'events', '*', 'a', 1);
      await call('ZADD', 'hexadecimal', '0x1p-3', 'a');
      await idle();
      const data = await lastingData(call);
      await call('SAVE');
      return data;
    };
    const expected = await withDurable(undefined, { dir }, use, Date.now());
    const check = (tool: string, file: string) =>
      execFileSync(findTool(tool)!, [join(dir, file)], { encoding: 'utf8' });
    expect(check('redis-check-aof', 'appendonlydir/appendonly.aof.manifest')).toContain(
      'All AOF files and manifest are valid',
    );
    expect(check('redis-check-rdb', 'dump.rdb')).toContain('RDB looks OK');
    expect(await withReal(kind, dir, ['--appendonly', 'no'], dataOf)).toEqual(expected);
    expect(await withReal(kind, dir, [], dataOf)).toEqual(expected);
  });

  it.skipIf(!hasServer(kind)).each(['yes', 'no'])(
    'has its folder opened, with aof-use-rdb-preamble %s',
    async (hasPreamble) => {
      const dir = folderWith();
      const args = ['--aof-use-rdb-preamble', hasPreamble, '--aof-timestamp-enabled', 'yes'];
      const expected = await withReal(kind, dir, args, async (call) => {
        await churn(call, FAMILIES[1], 3);
        await call('XADD', 'events', 'MAXLEN', '~', 5, '*', 'a', 1);
        await call('XGROUP', 'CREATE', 'events', 'group', 0);
        await call('XREADGROUP', 'GROUP', 'group', 'ann', 'STREAMS', 'events', '>');
        await call('BGREWRITEAOF');
        await expect
          .poll(() => call('INFO', 'persistence'), { timeout: 20_000 })
          .toContain('aof_rewrite_in_progress:0');
        await churn(call, FAMILIES[0], 5);
        await call('XADD', 'later', 'MAXLEN', '~', 5, '*', 'a', 1);
        await call('XTRIM', 'later', 'MAXLEN', '~', 0);
        return lastingData(call);
      });
      expect(await withDurable(undefined, { dir }, ({ call }) => dataOf(call), Date.now())).toEqual(expected);
    },
  );
});
