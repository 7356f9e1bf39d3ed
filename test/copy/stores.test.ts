import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { open } from '../../src/index.ts';
import { fill, SMALL_SPECIMENS } from '../persistence/specimens.ts';
import { contentsOf } from '../persistence/contents.ts';
import { describeGroup } from '../support/backends.ts';
import { addKeys, copy, copyAsJson, LIBRARY, ourServer, temporaryFolder } from './support.ts';

function filesIn(dir: string) {
  const files = readdirSync(dir, { recursive: true, withFileTypes: true }).filter((one) => one.isFile());
  return files.map(({ parentPath, name }) => [
    join(parentPath, name),
    readFileSync(join(parentPath, name), 'latin1'),
  ]);
}

describe('redstart copy with file:', () => {
  it('keeps every database, and leaves a source folder as it was, torn tail and all', async () => {
    const [source, target, dir] = [await ourServer(), await ourServer(), join(temporaryFolder(), 'data')];
    await fill(source.call, [
      ...SMALL_SPECIMENS,
      ['FUNCTION', 'LOAD', LIBRARY],
      ['SELECT', 4],
      ['SET', 'four', 4],
    ]);
    expect((await copy(source.url, `file:${dir}`)).code).toBe(0);
    appendFileSync(filesIn(dir).find(([path]) => path.endsWith('.incr.aof'))![0], '*3\r\n$3\r\nSET\r\n$1');
    const before = filesIn(dir);
    expect(await copyAsJson(`file:${dir}`, target.url)).toMatchObject({ code: 0, libraries: { copied: 1 } });
    expect(await contentsOf(target.call)).toEqual(await contentsOf(source.call));
    for (const to of [`file:${dir}/.`, join(dir, 'dump.rdb')]) {
      expect((await copy(`file:${dir}`, to, '--replace')).code).toBe(1);
    }
    expect(filesIn(dir)).toEqual(before);
  });
});

for (const kind of ['cluster', 'sentinel'] as const) {
  describeGroup(kind, (bed) => {
    it('goes on with a limiter that was used on file:', async () => {
      const url = `file:${temporaryFolder()}`;
      const users = Array.from({ length: 60 }, (_, index) => `user-${index}`);
      const program = (store) => {
        const likes = store.limiter('likes', { limit: 3, per: '1h' });
        return Promise.all(users.map(async (user) => (await likes.take(user)).allowed));
      };
      const local = await open(url);
      await program(local);
      await program(local);
      await local.close();
      const site = await bed.site();
      expect(await copyAsJson(url, site.url!)).toMatchObject({ code: 0, problems: [] });
      expect(await program(site.store)).toEqual(users.map(() => true));
      expect(await program(site.store)).toEqual(users.map(() => false));
    });

    it('reaches every primary, both ways', async () => {
      const [source, target, site] = [await ourServer(), await ourServer(), await bed.site()];
      await fill(source.call, [...SMALL_SPECIMENS, ['SET', '\xff{\xfe}', 1], ['FUNCTION', 'LOAD', LIBRARY]]);
      await addKeys(source.call, 2000);
      try {
        expect((await copy(source.url, site.url!)).code).toBe(0);
        const greetings = ['a', 'b', 'c', 'd'].map((key) => site.store.call('FCALL', 'greet', 1, key));
        expect(await Promise.all(greetings)).toEqual(Array(4).fill('hello'));
        expect((await copy(site.url!, target.url)).code).toBe(0);
        expect(await target.call('DBSIZE')).toBe(await source.call('DBSIZE'));
        expect(await copyAsJson(source.url, target.url)).toMatchObject({
          code: 0,
          keys: { copied: 0 },
          libraries: { present: 1 },
        });
      } finally {
        await site.store.call('FUNCTION', 'FLUSH');
      }
    });

    it.runIf(kind === 'cluster')('refuses a second database, and itself by another node', async () => {
      const [source, site] = [await ourServer(), await bed.site()];
      await fill(source.call, [
        ['SET', 'zero', 0],
        ['SELECT', 1],
        ['SET', 'one', 1],
      ]);
      expect(await copy(source.url, site.url!)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('keys in database 1'),
      });
      expect(await site.store.call('DBSIZE')).toBe(0);
      const [one, other] = (await site.store.primaries()).map(({ address }) => `redis://${address}`);
      expect(await copy(one, other)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('the same data'),
      });
    });
  });
}
