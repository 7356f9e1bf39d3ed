import { cpSync, readdirSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { connectToCopyOfFolder } from '../../src/copy/folder.ts';
import { RdbTarget } from '../../src/copy/rdb-target.ts';
import { resp, withDurable } from '../persistence/durable.ts';
import { temporaryFolder } from './support.ts';

async function folderHolding(value: string, appendonly: boolean) {
  const dir = temporaryFolder();
  await withDurable(undefined, { dir, appendonly }, ({ call }) => call('SET', 'from', value));
  return dir;
}

async function valueCopiedFrom(dir: string) {
  const connection = await connectToCopyOfFolder(dir, { warn() {}, error() {} });
  return connection.backend.call(['GET', 'from']).finally(() => connection.close());
}

it('reads a single-file AOF, and not the older dump beside it', async () => {
  const dir = await folderHolding('dump', false);
  writeFileSync(join(dir, 'appendonly.aof'), resp('SET from aof'));
  expect(await valueCopiedFrom(dir)).toBe('aof');
});

it('reads a dump from elsewhere that is newer than the AOF, as a start would', async () => {
  const [dir, other] = [await folderHolding('aof', true), await folderHolding('dump', false)];
  cpSync(join(other, 'dump.rdb'), join(dir, 'dump.rdb'));
  for (const name of readdirSync(join(dir, 'appendonlydir')))
    utimesSync(join(dir, 'appendonlydir', name), 1, 1);
  expect(await valueCopiedFrom(dir)).toBe('dump');
});

it('writes an .rdb file that only its owner can read', async () => {
  const path = join(temporaryFolder(), 'backup.rdb');
  const target = await RdbTarget.create(path, false);
  await target.finish(new AbortController().signal).finally(() => target.close());
  expect(statSync(path).mode & 0o777).toBe(0o600);
});
