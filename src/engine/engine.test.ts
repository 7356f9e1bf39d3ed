import { expect, test, vi } from 'vitest';
import { embeddedEngine, numbered } from '../../test/support/embedded-engine.ts';
import { RespClient } from '../../test/support/resp-client.ts';
import { hasServer, startRealServer } from '../../test/support/real-servers.ts';
import { Slice } from '../bytes/slice.ts';
import { RequestParser } from '../resp/request-parser.ts';
import type { Engine } from './engine.ts';
import { Replayer } from './replayer.ts';

function followJournal({ journal }: Engine) {
  const commands: Buffer[][] = [];
  journal.follow((unit) => {
    const parser = new RequestParser();
    const limits = { isTrusted: true, maxBulkBytes: Infinity, maxArguments: Infinity };
    parser.feed(unit.view(), unit.length);
    for (let args = parser.next(limits); args; args = parser.next(limits)) {
      commands.push(args.map((arg) => Buffer.from(arg.view())));
    }
  });
  return commands;
}

test('a key too long to be announced is refused', async () => {
  const { call } = embeddedEngine();
  await expect(call('SET', Buffer.alloc(2 ** 28 + 1), 'value', 'PX', 1)).rejects.toThrow('at most 256 MB');
  expect(await call('DBSIZE')).toBe(0);
});

test('background work that fails is logged, and the engine goes on', async () => {
  const { call, clock, engine } = embeddedEngine();
  const logged = vi.spyOn(engine.logger, 'error').mockImplementationOnce(() => {});
  engine.chores.start(() => {
    throw new Error('broken chore');
  });
  await call('SET', 'key', 'value', 'PX', 1);
  await clock.advance(2);
  expect(logged).toHaveBeenCalledExactlyOnceWith(expect.stringContaining('broken chore'));
  expect(await call('DBSIZE')).toBe(0);
});

test('a script stops writing when its changes fill the journal, which still ends whole', async () => {
  const { call, engine } = embeddedEngine({ 'busy-reply-threshold': 0 });
  let ending = '';
  engine.journal.follow((unit) => (ending = unit.sub(unit.length - 6).text()));
  const script = "for round = 1, 100 do redis.call('SET', KEYS[1], ARGV[1]) end";
  await expect(call('EVAL', script, 1, 'key', Buffer.alloc(2 ** 25))).rejects.toThrow('at most 1 GB');
  expect(ending).toBe('EXEC\r\n');
});

test.skipIf(!hasServer('Redis 7.2'))(
  'a Redis with no module can follow a Bloom filter as it grows',
  async () => {
    const { backend, call, engine } = embeddedEngine();
    const commands = followJournal(engine);
    await call('BF.RESERVE', 'filter', 0.01, 20);
    await call('BF.MADD', 'filter', ...numbered('item', 300));
    await call('BF.ADD', 'implied', 'item');
    const redis = await startRealServer('Redis 7.2');
    try {
      const client = await RespClient.connect(redis.port);
      await client.pipeline(commands);
      for (const key of ['filter', 'implied']) {
        const ours = (await backend.callBytes(['GET', key])) as Buffer;
        expect(await client.value('GET', key)).toBe(ours.toString('latin1'));
      }
    } finally {
      await redis.stop();
    }
  },
);

test('a replayed RESTORE keeps a key whose deadline has passed since, for the commands that follow', async () => {
  const source = embeddedEngine();
  await source.call('SET', 'original', 'value');
  const payload = (await source.backend.callBytes(['DUMP', 'original'])) as Buffer;
  const commands = followJournal(source.engine);
  await source.call('RESTORE', 'key', 1000, payload);
  await source.call('PERSIST', 'key');

  const target = embeddedEngine();
  await target.clock.advance('1h');
  const replayer = new Replayer(target.engine, 'aof');
  for (const words of commands) expect(replayer.run(words.map((word) => Slice.of(word)))).toBeUndefined();
  replayer.close();
  expect(await target.call('GET', 'key')).toBe('value');
});
