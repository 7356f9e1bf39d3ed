import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { folderWith, start } from '../server/support.ts';
import { caughtUp, dataOf, eventually, fullSync, peerAt, startFakePrimary, startPeer } from './support.ts';
import { ballast, workload } from './workload.ts';

async function startOnDisk(dir: string, config = {}) {
  const server = await start({ config: { dir, appendonly: 'yes', ...config } });
  return { ...(await peerAt(server.port)), stop: () => server.close() };
}

it("keeps a replica's snapshot and stream in its own files", async () => {
  const dir = folderWith();
  const [primary, replica] = await Promise.all([startPeer(), startOnDisk(dir, { appendfsync: 'no' })]);
  await replica.call('SET', 'stale', 1);
  await primary.pipeline([...ballast(), ...workload(21)]);
  await replica.follow(primary);
  await caughtUp(replica, primary);
  await primary.pipeline(workload(22));
  expect(await primary.call('WAITAOF', 0, 1, 0)).toEqual([0, 1]);
  await replica.stop();
  expect(await dataOf(await startOnDisk(dir))).toEqual(await dataOf(primary));
});

it('keeps the old data on disk when a replica stops in the middle of a sync', async () => {
  const dir = folderWith();
  const [primary, replica] = await Promise.all([startFakePrimary(), startOnDisk(dir)]);
  await replica.call('SET', 'old', 1);
  await replica.follow(primary);
  (await primary.nextRequest()).send(fullSync().slice(0, -4));
  await eventually(() => expect(replica.call('GET', 'old')).rejects.toThrow(/^LOADING/));
  await replica.stop();
  expect(await (await startOnDisk(dir)).call('GET', 'old')).toBe('1');
});

it('confirms a write on both disks, and writes no message to either', async () => {
  const dirs = [folderWith(), folderWith()];
  const [primary, replica] = await Promise.all(dirs.map((dir) => startOnDisk(dir)));
  await replica.follow(primary);
  await caughtUp(replica, primary);
  await primary.pipeline([['MULTI'], ['SET', 'a', 'kept'], ['PUBLISH', 'news', 'fleeting'], ['EXEC']]);
  expect(await primary.call('WAITAOF', 1, 1, 0)).toEqual([1, 1]);
  for (const folder of dirs.map((dir) => join(dir, 'appendonlydir'))) {
    const parts = readdirSync(folder).filter((name) => /\.(aof|rdb)$/.test(name));
    const written = parts.map((name) => readFileSync(join(folder, name), 'latin1')).join();
    expect(written).toContain('kept');
    expect(written).not.toContain('fleeting');
  }
});

it('answers WAITAOF once an AOF that was just turned on has its base', async () => {
  const server = await startOnDisk(folderWith(), { appendonly: 'no' });
  const replies = await server.pipeline([
    ['SET', 'a', 1],
    ['CONFIG', 'SET', 'appendonly', 'yes'],
    ['WAITAOF', 1, 0, 0],
    ['INFO', 'persistence'],
  ]);
  expect(replies[2].items.map(({ text }) => text)).toEqual(['1', '0']);
  expect(replies[3].text).toMatch(/aof_base_size:[1-9]/);
});
