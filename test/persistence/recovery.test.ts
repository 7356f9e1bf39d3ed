import { cpSync, readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, test } from 'vitest';
import { statementsOf, type Directives } from '../../src/engine/config/statements.ts';
import { checkFolder } from '../../src/engine/persistence/check.ts';
import { appendAll } from '../../src/engine/persistence/folder/disk.ts';
import { Draw } from '../differential/harness/draw.ts';
import { folderWith } from '../server/support.ts';
import { resp, withDurable } from './durable.ts';
import { SimulatedDisk } from './simulated-disk.ts';
import { FUZZ_TIMEOUT_MS, ROUNDS_FACTOR } from './support.ts';

const UNITS = [
  resp('RPUSH l 1'),
  resp('MULTI', 'RPUSH l 2', 'RPUSH l 3', 'EXEC'),
  resp('RPUSH l 4444444444'),
];
const AOF = UNITS.join('');

const run = (dir: string, config: Directives, ...command: string[]) =>
  withDurable(undefined, { dir, ...config }, async ({ call, logged }) => [await call(...command), ...logged]);

function replay(bytes: Buffer) {
  const disk = new SimulatedDisk();
  disk.makeFolder('/data');
  appendAll(disk.open('/data/appendonly.aof', 'create'), bytes);
  return withDurable(disk, { appendonly: false, save: '' }, async ({ call, logged }) => ({
    length: await call('LLEN', 'l'),
    logged,
  }));
}

test('an AOF that is torn at any byte keeps its whole units, and the cut is reported', async () => {
  const ends = [0, UNITS[0].length, UNITS[0].length + UNITS[1].length, AOF.length];
  for (let size = 0; size <= AOF.length; size++) {
    const whole = ends.findLastIndex((end) => end <= size);
    const report = expect.stringContaining(`offset ${ends[whole]} is unfinished`);
    for (const blanks of ['', '\0'.repeat(40)]) {
      expect(await replay(Buffer.from(AOF.slice(0, size) + blanks))).toEqual({
        length: [0, 1, 3, 4][whole],
        logged: ends[whole] === size && !blanks ? [] : [report],
      });
    }
  }
});

test(
  'damaged bytes are refused, or cost no more than the commands that they are in',
  { timeout: FUZZ_TIMEOUT_MS },
  async () => {
    for (let seed = 0; seed < 400 * ROUNDS_FACTOR; seed++) {
      const draw = new Draw(seed);
      const at = draw.between(0, AOF.length - 1);
      const junk = draw.pick([
        '',
        '9',
        '99999',
        '*',
        '$',
        '\r\n',
        '\0',
        '#',
        '-1',
        String.fromCharCode(draw.between(0, 255)),
      ]);
      const text =
        AOF.slice(0, at) + junk + AOF.slice(at + draw.between(0, 3)) + resp('RPUSH l 5', 'RPUSH l 6');
      const outcome = await replay(Buffer.from(text, 'latin1')).catch((error) => error);
      const isRefused =
        outcome.code === 'BAD_DATA' && /appendonly\.aof: .* at offset \d+/.test(outcome.message);
      expect(
        isRefused || (outcome.length >= 5 && outcome.logged.length === 0),
        `seed ${seed}: ${outcome}`,
      ).toBe(true);
    }
  },
);

it.each([
  [AOF.replace('$1\r\n2', '$900\r\n2'), /offset 44: it has no end/],
  [AOF.replace('*1\r\n$4', '?1\r\n$4'), /offset 102: expected '\*'/],
  [UNITS[0] + resp('HPEXPIREAT h 1 FIELDS 1 f'), /offset 29: ERR unknown command 'HPEXPIREAT'.* 'h'/],
  [UNITS[0] + resp('SET k v IFEQ w'), /SET on key "k" at offset 29: ERR syntax error/],
  [UNITS[0] + resp('CONFIG SET requirepass x'), /offset 29: .* not a command that changes data/],
])('damage stops the start and changes nothing, until it is repaired: %#', async (text, message) => {
  const dir = folderWith({ 'appendonly.aof': text });
  await expect(run(dir, {}, 'PING')).rejects.toThrow(message);
  const check = (repairs: boolean) => checkFolder({ statements: statementsOf({ dir }), repairs, say() {} });
  expect(await check(false)).toBe(false);
  expect([readdirSync(dir), readFileSync(join(dir, 'appendonly.aof'), 'latin1')]).toEqual([
    ['appendonly.aof'],
    text,
  ]);
  expect(await check(true)).toBe(true);
  expect(readFileSync(join(dir, 'appendonly.aof.1.bak'), 'latin1')).toBe(text);
  for (let start = 0; start < 2; start++)
    expect(await run(dir, {}, 'LRANGE', 'l', '0', '-1')).toEqual([['1']]);
});

test('only the last file may be torn, and a manifest may not be missing', async () => {
  const dir = folderWith({
    'appendonlydir/appendonly.aof.manifest':
      'file appendonly.aof.1.incr.aof seq 1 type i\nfile appendonly.aof.2.incr.aof seq 2 type i\n',
    'appendonlydir/appendonly.aof.1.incr.aof': AOF.slice(0, -3),
    'appendonlydir/appendonly.aof.2.incr.aof': UNITS[0],
  });
  await expect(run(dir, {}, 'PING')).rejects.toThrow(/1\.incr\.aof: .* unfinished/);
  expect(await checkFolder({ statements: statementsOf({ dir }), repairs: true, say() {} })).toBe(true);
  expect(await run(dir, {}, 'LLEN', 'l')).toEqual([3]);
  rmSync(join(dir, 'appendonlydir/appendonly.aof.manifest'));
  await expect(run(dir, {}, 'PING')).rejects.toThrow('manifest: It is missing');
});

test('a repair keeps a copy of the dump, which may hold what was cut, and which a save would replace', async () => {
  const dir = folderWith();
  await withDurable(undefined, { dir }, async ({ call }) => [await call('SET', 'a', 1), await call('SAVE')]);
  const increment = join(dir, 'appendonlydir/appendonly.aof.1.incr.aof');
  writeFileSync(increment, readFileSync(increment, 'latin1').replace('*', '!'), 'latin1');
  const said: string[] = [];
  const say = (line: string) => void said.push(line);
  expect(await checkFolder({ statements: statementsOf({ dir }), repairs: true, say })).toBe(true);
  expect(said.join()).toContain('may hold writes that were cut');
  await run(dir, {}, 'SAVE');
  const restored = folderWith({ 'dump.rdb': readFileSync(join(dir, 'dump.rdb.1.bak')) });
  expect(await run(restored, {}, 'GET', 'a')).toEqual(['1']);
});

test('switching appendonly between runs loses nothing, and the files are private', async () => {
  const dir = join(folderWith(), 'new', 'data');
  for (const [count, appendonly] of [false, true, true, false, false, true, false].entries())
    expect(await run(dir, { appendonly }, 'INCR', 'n')).toEqual([count + 1]);
  await run(dir, {}, 'PING');
  const modes = ['', ...readdirSync(dir, { recursive: true, encoding: 'utf8' })].map(
    (name) => statSync(join(dir, name)).mode & 0o777,
  );
  expect(new Set(modes)).toEqual(new Set([0o700, 0o600]));
});

test('a dump from elsewhere is loaded only if it is newer than the AOF, and either way is reported', async () => {
  const [dir, other] = [folderWith(), folderWith()];
  await run(other, { appendonly: false }, 'SET', 'from', 'dump');
  await run(dir, {}, 'SET', 'from', 'aof');
  cpSync(join(other, 'dump.rdb'), join(dir, 'dump.rdb'));
  expect(await run(dir, {}, 'GET', 'from')).toEqual(['aof', expect.stringContaining('dump.rdb is not')]);
  for (const name of readdirSync(join(dir, 'appendonlydir')))
    utimesSync(join(dir, 'appendonlydir', name), 1, 1);
  expect(await run(dir, {}, 'GET', 'from')).toEqual(['dump', expect.stringContaining('is newer than')]);
  expect(await run(dir, {}, 'GET', 'from')).toEqual(['dump']);
  expect(readdirSync(dir)).toContain('appendonlydir.1.bak');
});

test('a folder has one owner, however many start at once and however long its path', async () => {
  const dir = join(folderWith(), 'long'.repeat(40));
  let owners = 0;
  const own = async () => {
    expect(++owners).toBe(1);
    await expect(run(dir, {}, 'PING')).rejects.toThrow(/another store in this process.*redstart serve/);
    owners--;
  };
  const outcomes = await Promise.allSettled([1, 2, 3, 4].map(() => withDurable(undefined, { dir }, own)));
  const failures = outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? [outcome.reason] : []));
  expect(failures.length).toBeLessThan(4);
  expect(failures.filter(({ code }) => code !== 'UNAVAILABLE')).toEqual([]);
  expect(readdirSync(dir)).toEqual(['appendonlydir']);
});

test("another machine's claim counts while it is being touched", async () => {
  const dir = folderWith();
  const claim = join(dir, 'redstart-0123456789abcdef.lock');
  writeFileSync(claim, JSON.stringify({ pid: 1, host: 'far', since: 'noon', kernel: 'other' }));
  const toucher = setInterval(() => utimesSync(claim, new Date(), new Date()), 20);
  await expect(run(dir, {}, 'PING').finally(() => clearInterval(toucher))).rejects.toThrow(
    'process 1 on far',
  );
  utimesSync(claim, 1, 1);
  expect(await run(dir, {}, 'PING')).toEqual(['PONG']);
});
