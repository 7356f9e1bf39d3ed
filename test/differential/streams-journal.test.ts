/** An engine that follows another's journal, later and with other settings, must come to hold the same streams. */
import { expect, test } from 'vitest';
import { embeddedEngine, type EmbeddedEngine } from '../support/embedded-engine.ts';
import { Draw, flatten } from './harness/draw.ts';
import { stepsOf } from './harness/generate.ts';
import { streams } from './streams-family.ts';

/** What each engine has for itself: where its nodes end, and when it saw a consumer. */
const LOCAL = new Set<unknown>(['radix-tree-keys', 'radix-tree-nodes', 'seen-time', 'active-time']);

const bytesOf = (command: string[]) => command.map((word) => Buffer.from(word, 'latin1'));

function shared(reply: unknown): unknown {
  if (Buffer.isBuffer(reply)) return reply.toString('latin1');
  if (!Array.isArray(reply)) return reply;
  return reply.map(shared).filter((_, index, items) => !LOCAL.has(items[index - 1]));
}

async function streamsOf({ backend }: EmbeddedEngine) {
  const keys = (await backend.callBytes(['KEYS', '*'])) as Buffer[];
  const described = keys
    .toSorted((left, right) => left.compare(right))
    .map(async (key) => [key, await backend.callBytes(['XINFO', 'STREAM', key, 'FULL', 'COUNT', 0])]);
  return shared(await Promise.all(described));
}

function record({ engine }: EmbeddedEngine): string[][] {
  const commands: string[][] = [];
  engine.journal.follow((unit) => {
    const text = unit.text();
    for (let at = 0; at < text.length;) {
      const lineEnd = text.indexOf('\r\n', at);
      const end = lineEnd + 2 + Number(text.slice(at + 1, lineEnd));
      if (text[at] === '*') commands.push([]);
      else commands.at(-1)!.push(text.slice(lineEnd + 2, end));
      at = (text[at] === '*' ? lineEnd : end) + 2;
    }
  });
  return commands;
}

test.each([1, 2, 3, 4, 5, 6, 7, 8, 9, 10])(
  'the journal repeats random commands, with seed %i',
  async (seed) => {
    const primary = embeddedEngine({ 'stream-node-max-entries': 3 });
    const journal = record(primary);
    const draw = new Draw(seed);
    const drawStep = stepsOf(streams);
    const follower = embeddedEngine();
    await follower.clock.advance('1h');
    for (let step = 1; step <= 600; step++) {
      const generated = ['XADD', 'stream:1', draw.maybe(['MAXLEN', '~', 4]), '*', 'n', step];
      const command = draw.chance(0.05) ? flatten(generated) : drawStep(draw, []).command;
      const outcome = await primary.call(...bytesOf(command)).catch((error: Error) => error.message);
      expect(String(outcome)).not.toContain('internal error');
      if (step % 30 !== 0) continue;
      await primary.clock.advance(7);
      for (const words of journal.splice(0)) await follower.call(...bytesOf(words));
      expect(await streamsOf(follower)).toEqual(await streamsOf(primary));
    }
  },
);

test('a read that waited is journaled after the entry that it got', async () => {
  const primary = embeddedEngine();
  const { call, clock } = primary;
  await call('XGROUP', 'CREATE', 's', 'g', '$', 'MKSTREAM');
  const journal = record(primary);
  const waiting = call('XREADGROUP', 'GROUP', 'g', 'ann', 'BLOCK', 0, 'STREAMS', 's', '>');
  await clock.advance(5);
  const id = (await call('XADD', 's', 'MAXLEN', '~', 10, '*', 'f', 'v')) as string;
  await waiting;
  expect(journal.map((words) => words.join(' '))).toEqual([
    'SELECT 0',
    'XGROUP CREATECONSUMER s g ann',
    `XADD s ${id} f v`,
    'MULTI',
    `XCLAIM s g ann 0 ${id} TIME ${clock.nowMs()} RETRYCOUNT 1 FORCE JUSTID`,
    `XGROUP SETID s g ${id} ENTRIESREAD 1`,
    'EXEC',
  ]);
});
