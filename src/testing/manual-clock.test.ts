import { expect, it } from 'vitest';
import { openForTest } from '../../test/support/backends.ts';
import { manualClock } from './index.ts';

it('fires timers in order, each at its own time', async () => {
  const clock = manualClock(1000);
  const fired: [string, number][] = [];
  const set = (name: string, delayMs: number) =>
    clock.setTimer(delayMs, () => fired.push([name, clock.nowMs()]));
  set('late', 30);
  set('first', 10);
  set('second', 10);
  set('cancelled', 20).cancel();
  set('beyond', 51);
  await clock.advance(50);
  expect(fired).toEqual([
    ['first', 1010],
    ['second', 1010],
    ['late', 1030],
  ]);
  expect([clock.nowMs(), clock.nowUs()]).toEqual([1050, 1_050_000]);
});

it('lets the work that a timer starts settle before it moves on', async () => {
  const clock = manualClock(0);
  const store = await openForTest('memory:', { clock });
  const limiter = store.limiter('api', { limit: 1e6, per: '1h' });
  const renewals: number[] = [];
  const renew = async () => {
    for (let step = 0; step < 300; step++) await limiter.take('k');
    renewals.push(clock.nowMs());
    clock.setTimer(10, () => void renew());
  };
  void renew();
  await clock.advance(35);
  expect(renewals).toEqual([0, 10, 20, 30]);
});

it('adds up advances that overlap', async () => {
  const clock = manualClock(new Date(0));
  await Promise.all([clock.advance('1s'), clock.advance('2s'), clock.advance(0)]);
  expect(clock.nowMs()).toBe(3000);
  await expect(clock.advance(-1)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
});

it('moves TTLs on the engine', async () => {
  const clock = manualClock();
  const store = await openForTest('memory:', { clock });
  await store.call('SET', 'code', '1234', 'EX', 600);
  await clock.advance('9m');
  expect(await store.call('TTL', 'code')).toBe(60);
  await clock.advance('2m');
  expect(await store.call('GET', 'code')).toBeNull();
});

it('keeps the delay of a timer when it is set back', async () => {
  const clock = manualClock(5000);
  let firedAtMs = 0;
  clock.setTimer(10, () => (firedAtMs = clock.nowMs()));
  clock.rewind('1s');
  await clock.advance(10);
  expect(firedAtMs).toBe(4010);
});
