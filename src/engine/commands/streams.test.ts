import { expect, test, vi } from 'vitest';
import { embeddedEngine } from '../../../test/support/embedded-engine.ts';
import { OutOfMemoryError } from '../memory/arena.ts';

function setUp() {
  const embedded = embeddedEngine();
  return { ...embedded, run: (line: string) => embedded.call(...line.split(' ')) };
}

test('generated ids follow the clock, and go on rising when it steps back', async () => {
  const { run, clock } = setUp();
  const startMs = clock.nowMs();
  expect([await run('XADD s * f v'), await run('XADD s * f v')]).toEqual([`${startMs}-0`, `${startMs}-1`]);
  await clock.advance(5);
  expect(await run('XADD s * f v')).toBe(`${startMs + 5}-0`);
  clock.rewind('1h');
  expect(await run('XADD s * f v')).toBe(`${startMs + 5}-1`);
  await run('XSETID s 9007199254740991-18446744073709551615');
  expect(await run('XADD s * f v')).toBe('9007199254740992-0');
});

test('a reader waits until its deadline, which entries for others do not move', async () => {
  const { run, clock, engine } = setUp();
  const ended = vi.fn<(reply: unknown) => void>();
  void run('XREAD BLOCK 1000 STREAMS s 5').then(ended);
  await clock.advance(600);
  await run('XADD s 5 f v');
  await clock.advance(399);
  expect(ended).not.toHaveBeenCalled();
  await clock.advance(1);
  expect(ended).toHaveBeenCalledWith(null);
  expect(engine.blocking.keyCount).toBe(0);
});

test('consumers are served in the order in which they began to wait', async () => {
  const { run, clock } = setUp();
  await run('XGROUP CREATE s g $ MKSTREAM');
  const waits = ['ann', 'bob', 'cy'].map((name) => run(`XREADGROUP GROUP g ${name} BLOCK 100 STREAMS s >`));
  await run('XADD s 1 f a');
  await run('XADD s 2 f b');
  await clock.advance(100);
  expect(await Promise.all(waits)).toEqual([
    [['s', [['1-0', ['f', 'a']]]]],
    [['s', [['2-0', ['f', 'b']]]]],
    null,
  ]);
});

test('a consumer that waits fails when its key expires', async () => {
  const { run, clock } = setUp();
  await run('XGROUP CREATE s g $ MKSTREAM');
  await run('PEXPIRE s 50');
  const waiting = run('XREADGROUP GROUP g ann BLOCK 0 STREAMS s >').catch((error: Error) => error.message);
  await clock.advance('1s');
  expect(await waiting).toContain('NOGROUP');
});

test('an entry can be claimed from the moment that it has idled long enough', async () => {
  const { run, clock } = setUp();
  await run('XADD s 1 f v');
  await run('XGROUP CREATE s g 0');
  await run('XREADGROUP GROUP g ann STREAMS s >');
  await clock.advance(999);
  expect(await run('XPENDING s g - + 9')).toEqual([['1-0', 'ann', 999, 1]]);
  expect(await run('XCLAIM s g bob 1000 1')).toEqual([]);
  await clock.advance(1);
  expect(await run('XAUTOCLAIM s g cy 1000 0')).toEqual(['0-0', [['1-0', ['f', 'v']]], []]);
  await clock.advance(10);
  expect(await run('XINFO CONSUMERS s g')).toEqual([
    ['name', 'ann', 'pending', 0, 'idle', 1010, 'inactive', 1010],
    ['name', 'bob', 'pending', 0, 'idle', 11, 'inactive', -1],
    ['name', 'cy', 'pending', 1, 'idle', 10, 'inactive', 10],
  ]);
});

test('a first entry that finds no memory leaves no key', async () => {
  const { run, engine } = setUp();
  const { arena } = engine.keyspace;
  const allocate = arena.allocate.bind(arena);
  arena.allocate = (size) => {
    if (size > 50_000) throw new OutOfMemoryError();
    return allocate(size);
  };
  await expect(run(`XADD s * f ${'v'.repeat(50_000)}`)).rejects.toThrow('OOM');
  expect(await run('EXISTS s')).toBe(0);
});

test('a group that is destroyed and a stream that is deleted give all their memory back', async () => {
  const { run, call, clock, engine } = setUp();
  await run('SET other 1');
  const emptyBytes = engine.keyspace.usedBytes;
  await call('EVAL', "for i = 1, 80000 do redis.call('XADD', 's', '*', 'n', i) end", 0);
  const filledBytes = engine.keyspace.usedBytes;
  await run('XGROUP CREATE s g 0');
  await run('XREADGROUP GROUP g ann STREAMS s >');
  expect(engine.keyspace.usedBytes).toBeGreaterThan(filledBytes + 80_000 * 32);
  await run('XGROUP DESTROY s g');
  await clock.advance('1s');
  expect(engine.keyspace.usedBytes).toBe(filledBytes);
  await run('DEL s');
  await clock.advance('1s');
  expect(engine.keyspace.usedBytes).toBe(emptyBytes);
});
