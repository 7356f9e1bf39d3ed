import { expect, it, onTestFinished } from 'vitest';
import { serve } from '../src/server/index.ts';
import { manualClock } from '../src/testing/index.ts';
import { RespClient } from './support/resp-client.ts';

const TAKES_MILLISECONDS = "local n = 0 for i = 1, 2e5 do n = n + #tostring(i .. 'x') end return n";

async function start(config: Record<string, number> = {}) {
  const clock = manualClock(1_000_000);
  const server = await serve({ port: 0, config, clock });
  onTestFinished(() => server.close());
  const client = await RespClient.connect(server.port, { protocol: 3 });
  const figure = async (name: string) =>
    new RegExp(`^${name}:(.*)`, 'm').exec(String(await client.value('INFO', 'all')))?.[1];
  return { clock, client, figure, store: server.store };
}

it('keeps the worst latency of each second', async () => {
  const { clock, client } = await start({ 'latency-monitor-threshold': 1 });
  await client.value('EVAL', TAKES_MILLISECONDS, 0);
  await client.value('EVAL', TAKES_MILLISECONDS, 0);
  await clock.advance('5s');
  await client.value('EVAL', TAKES_MILLISECONDS, 0);
  const ms = expect.any(Number);
  expect(await client.value('LATENCY', 'HISTORY', 'command')).toEqual([
    [1000, ms],
    [1005, ms],
  ]);
  expect(await client.value('LATENCY', 'LATEST')).toContainEqual(['command', 1005, ms, ms]);
  expect(await client.value('LATENCY', 'GRAPH', 'command')).toMatch(/command - high \d+ ms.*\n +5s ago #+/);
  expect(await client.value('LATENCY', 'DOCTOR')).toContain('command - high');
  expect(await client.value('LATENCY', 'RESET', 'command', 'other')).toBe(1);
});

it('scales a sampled histogram to every call', async () => {
  const { client, store, figure } = await start();
  for (let call = 0; call < 200; call++) await store.call('GET', 'a');
  const { get } = (await client.value('LATENCY', 'HISTOGRAM', 'get')) as Record<
    string,
    Record<string, object>
  >;
  expect([get.calls, Object.values(get.histogram_usec).at(-1)]).toEqual([200, 200]);
  expect(await figure('latency_percentiles_usec_get')).toMatch(/^p50=[\d.]+,p99=[\d.]+,p99\.9=[\d.]+$/);
});

it('reports the recent rate of commands', async () => {
  const { clock, store, figure } = await start();
  for (let step = 0; step < 30; step++) {
    await clock.advance('100ms');
    for (let call = 0; call < 1000; call++) await store.call('PING');
  }
  expect(Number(await figure('instantaneous_ops_per_sec')) / 10_000).toBeCloseTo(1, 1);
  await clock.advance('2s');
  expect(await figure('instantaneous_ops_per_sec')).toBe('0');
});

it("shows a monitor the host's commands, and cuts a huge value short", async () => {
  const { client, store } = await start();
  await client.value('MONITOR');
  await store.call('SET', 'a', 'x'.repeat(2 ** 22), 'NX');
  const { text } = await client.read();
  expect(text!.replace(/x{100,}/, 'x')).toMatch(
    /^1000\.\d{6} \[0 local\] "SET" "a" "x\.\.\. \(\d+ more bytes\)" "NX"$/,
  );
});
