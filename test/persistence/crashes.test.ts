import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Draw } from '../differential/harness/draw.ts';
import { openDurable, withDurable, type Durable } from './durable.ts';
import { auditLedger, LEDGER_SCRIPT, LEDGER_TRANSACTION } from './ledger.ts';
import { SimulatedDisk, systemError } from './simulated-disk.ts';
import { FIRST_SEED, FUZZ_TIMEOUT_MS, ROUNDS_FACTOR } from './support.ts';

const SEEDS = 50 * ROUNDS_FACTOR;
const LIVES = 4;
const EXPECTED_ERROR =
  /^MISCONF|^EXECABORT.*(MISCONF|previous)|may or may not have run|in progress|Another child|could not be saved: E/;

/** How many changes must outlive a killed process, and how many a power cut. */
type Promised = Record<'kill' | 'power cut', number>;

async function countChanges({ call }: Durable): Promise<number> {
  const { scripts, transactions } = await auditLedger(call);
  return scripts + transactions;
}

/** Runs at random until `isOver`, and notes what each answer promises. */
async function work(
  store: Durable,
  disk: SimulatedDisk,
  draw: Draw,
  promised: Promised,
  isOver: () => boolean,
) {
  const { call, engine, log } = store;
  const unexpected: string[] = [];
  const pending: Promise<unknown>[] = [];
  const unsynced: [position: number, changes: number][] = [];
  let switches = 0;
  const promise = (changes: number, ...crashes: (keyof Promised)[]) => {
    for (const crash of crashes) promised[crash] = Math.max(promised[crash], changes);
  };
  const track = (answer: Promise<unknown>) =>
    pending.push(
      answer.catch((error: Error) => EXPECTED_ERROR.test(error.message) || unexpected.push(error.message)),
    );
  const changesOf = (counts: unknown) => (counts as string[]).reduce((sum, count) => sum + Number(count), 0);
  // A read shows the writes before it, so it promises as much as their own answers do.
  const observe = async (alongside?: Promise<unknown>) => {
    const [{ position, current }, before] = [log, switches];
    const isStrict = engine.config.settings.appendfsync === 'always';
    const changes = changesOf(await call('MGET', 'count', 'debit'));
    if (alongside) return alongside.then(() => promise(changes, 'kill', 'power cut'));
    if (!current || switches !== before) return;
    promise(changes, 'kill');
    if (isStrict) promise(changes, 'power cut');
    unsynced.push([position, changes]);
  };
  engine.persistence.onSynced = () => {
    while (unsynced.length > 0 && unsynced[0][0] <= log.syncedPosition)
      promise(unsynced.shift()![1], 'power cut');
  };
  const write = () => {
    for (let left = draw.pick([1, 1, 3, 40]); left > 0; left--) {
      if (draw.chance(0.7)) track(call('EVAL', LEDGER_SCRIPT, 0));
      else for (const command of LEDGER_TRANSACTION) track(call(...command));
    }
    track(observe());
  };
  const rare: (() => unknown)[] = [
    () => track(call('BGREWRITEAOF')),
    () => track(call('BGREWRITEAOF')),
    () => track(call('BGSAVE', 'SCHEDULE')),
    () => {
      const saved = call('SAVE');
      track(saved);
      track(observe(saved));
    },
    () => {
      switches++;
      unsynced.length = 0;
      track(call('CONFIG', 'SET', 'appendonly', draw.pick(['yes', 'yes', 'no'])));
    },
    () => disk.clock.advance('1s'),
    () => disk.clock.advance('1s'),
    () => void (disk.freeBytes = draw.pick([Infinity, Infinity, Infinity, draw.between(0, 3000)])),
  ];
  for (let left = 400; left > 0 && !isOver(); left--) {
    if (draw.chance(0.8)) write();
    else await draw.pick(rare)();
    if (draw.chance(0.7)) await nextTurn();
  }
  disk.freeBytes = Infinity;
  await store.close();
  await Promise.all(pending);
  expect([...unexpected, ...store.logged.filter((line) => /which is closed|internal/.test(line))]).toEqual(
    [],
  );
}

test(
  'a crash at any step loses nothing that was promised, and splits nothing',
  { timeout: FUZZ_TIMEOUT_MS },
  async () => {
    const crashedAt: Record<string, number> = {};
    for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
      const draw = new Draw(seed);
      let disk = new SimulatedDisk(draw);
      let owed: Promised = { kill: 0, 'power cut': 0 };
      for (let life = 0; life < LIVES; life++) {
        const promised = { ...owed };
        const crash = draw.pick(['kill', 'power cut', 'power cut'] as const);
        const aim = draw.pick([
          /./,
          /./,
          /write/,
          /fsync/,
          /rename|remove|create/,
          /manifest|folder/,
          /\.rdb/,
        ]);
        const faultShare = draw.pick([0, 0, 0.02]);
        const old = Object.assign(disk, { tearsWrites: true, isContested: draw.chance(0.5) });
        let stepsLeft = draw.between(1, draw.pick([10, 40, 120]));
        let isOpen = false;
        const strike = (step: string) => {
          disk = old.after(crash);
          owed = { ...promised, kill: promised[crash] };
          crashedAt[step] = (crashedAt[step] ?? 0) + 1;
        };
        old.beforeStep = (step, path) => {
          if (disk !== old) return;
          if (aim.test(`${step} ${path}`) && --stepsLeft === 0) strike(step);
          else if (isOpen && step !== 'fsynced' && draw.chance(faultShare)) throw systemError('EIO');
        };
        const config = {
          appendonly: draw.chance(0.85),
          appendfsync: draw.pick(['always', 'everysec', 'no']),
          'auto-aof-rewrite-min-size': '20kb',
          rdbcompression: false,
          save: '',
        };
        const store = await openDurable(old, config).catch((error) =>
          Promise.reject(new Error(`seed ${seed}`, { cause: error })),
        );
        expect(await countChanges(store), `seed ${seed}, life ${life}`).toBeGreaterThanOrEqual(promised.kill);
        isOpen = true;
        await work(store, old, draw, promised, () => disk !== old);
        if (disk === old) strike('after closing');
      }
      expect(await withDurable(disk, {}, countChanges), `seed ${seed}`).toBeGreaterThanOrEqual(owed.kill);
    }
    if (ROUNDS_FACTOR > 1) console.log(`${SEEDS * LIVES} crashes`, crashedAt);
    expect(Object.keys(crashedAt)).toEqual(expect.arrayContaining(['write', 'fsync', 'fsynced', 'create']));
  },
);

test('a crash during a full sync leaves the old data or the new, and never a mixture', async () => {
  const disk = new SimulatedDisk();
  const images: SimulatedDisk[] = [];
  await withDurable(disk, { appendfsync: 'always' }, async ({ call, engine, idle }) => {
    await call('RPUSH', 'old', 1, 2);
    await call('SAVE');
    disk.beforeStep = () => void images.push(disk.after('kill'), disk.after('power cut'));
    engine.persistence.beginReplacement();
    engine.keyspace.flush(engine.keyspace.databases);
    await expect(call('BGSAVE')).rejects.toThrow('full sync');
    engine.persistence.endReplacement();
    // With no primary, a write has to wait for the new base.
    await call('RPUSH', 'new', 1);
    expect(await withDurable(disk.after('power cut'), {}, (store) => store.call('KEYS', '*'))).toEqual([
      'new',
    ]);
    await idle();
  });
  const outcomes = new Set<string>();
  for (const image of images)
    outcomes.add(String(await withDurable(image, {}, ({ call }) => call('KEYS', '*'))));
  expect([...outcomes].filter((keys) => keys !== '')).toEqual(['old', 'new']);
});
