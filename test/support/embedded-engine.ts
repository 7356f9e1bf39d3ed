import { onTestFinished } from 'vitest';
import { EmbeddedBackend } from '../../src/backends/embedded/index.ts';
import type { Argument } from '../../src/core/backend.ts';
import type { ConfigInput } from '../../src/engine/config/config.ts';
import { Engine } from '../../src/engine/engine.ts';
import { manualClock } from '../../src/testing/index.ts';

/** An engine on a manual clock, with its insides in reach. It is closed when the test ends. */
export function embeddedEngine(config?: ConfigInput, clock = manualClock(1_800_000_000_000)) {
  const engine = new Engine({ config, clock, seed: 1 });
  const backend = new EmbeddedBackend(engine, () => engine.close());
  onTestFinished(() => backend.close());
  return { engine, backend, clock, call: (...command: Argument[]) => backend.call(command) };
}

export type EmbeddedEngine = ReturnType<typeof embeddedEngine>;

const READERS: Record<string, Argument[]> = {
  string: ['GET'],
  list: ['LRANGE', 0, -1],
  set: ['SMEMBERS'],
  hash: ['HGETALL'],
  zset: ['ZRANGE', 0, -1, 'WITHSCORES'],
};

/** The keys of database 0 with their values and deadlines, in a form that two engines can be compared by. */
export async function contentsOf({ call }: EmbeddedEngine) {
  const contents: Record<string, unknown> = {};
  for (const key of (await call('KEYS', '*')) as string[]) {
    const type = (await call('TYPE', key)) as string;
    const [name, ...rest] = READERS[type];
    let value = (await call(name, key, ...rest)) as string[];
    if (type === 'hash') value = value.flatMap((field, at) => (at % 2 ? [] : `${field}=${value[at + 1]}`));
    if (type === 'hash' || type === 'set') value.sort();
    contents[key] = [type, String(value), await call('PEXPIRETIME', key)];
  }
  return contents;
}

export const numbered = (prefix: string, count: number) =>
  Array.from({ length: count }, (_, id) => `${prefix}${id}`);
