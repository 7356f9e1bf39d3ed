/** Engines that keep their data in a folder, on a real disk or a simulated one. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { EmbeddedBackend } from '../../src/backends/embedded/index.ts';
import type { Directives } from '../../src/engine/config/statements.ts';
import { Engine } from '../../src/engine/engine.ts';
import type { Disk } from '../../src/engine/persistence/folder/disk.ts';
import { manualClock } from '../../src/testing/index.ts';
import { bytesOf, type Call } from './support.ts';

export const START_MS = 1_800_000_000_000;

function asText(reply: unknown): unknown {
  if (Array.isArray(reply)) return reply.map(asText);
  if (typeof reply === 'bigint') return Number(reply);
  return Buffer.isBuffer(reply) ? reply.toString('latin1') : reply;
}

/** The caller closes it. `dir` is /data unless `config` says otherwise. */
export async function openDurable(disk: Disk | undefined, config: Directives = {}, nowMs = START_MS) {
  const logged: string[] = [];
  const keep = (line: string) => void logged.push(line);
  const clock = manualClock(nowMs);
  const engine = new Engine({
    config: { dir: '/data', ...config },
    clock,
    logger: { warn: keep, error: keep },
    seed: 1,
  });
  await engine.persistence.open(disk);
  engine.replication.start();
  const backend = new EmbeddedBackend(engine, () =>
    engine.stop().catch((error: Error) => keep(error.message)),
  );
  const call: Call = async (...command) =>
    asText(await backend.callBytes(command.map((word) => (typeof word === 'string' ? bytesOf(word) : word))));
  const { jobs, log } = engine.persistence.storage!;
  return {
    engine,
    backend,
    clock,
    call,
    logged,
    log,
    close: () => backend.close(),
    info: () => engine.persistence.info(),
    /** Until no save, rewrite or fsync is under way. */
    idle: async () => {
      do await nextTurn();
      while (jobs.isBusy || log.isSyncing);
    },
  };
}

export type Durable = Awaited<ReturnType<typeof openDurable>>;

/** Opens, uses and closes. */
export async function withDurable<Result>(
  disk: Disk | undefined,
  config: Directives,
  use: (store: Durable) => Promise<Result>,
  nowMs?: number,
): Promise<Result> {
  const store = await openDurable(disk, config, nowMs);
  try {
    return await use(store);
  } finally {
    await store.close();
  }
}

export function resp(...commands: string[]): string {
  const encode = (words: string[]) =>
    `*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join('')}`;
  return commands.map((command) => encode(command.split(' '))).join('');
}
