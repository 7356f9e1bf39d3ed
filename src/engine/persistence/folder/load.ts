import { setImmediate as nextTurn } from 'node:timers/promises';
import { stringOfText, type Slice } from '../../../bytes/slice.ts';
import type { Engine } from '../../engine.ts';
import { CommandError } from '../../errors.ts';
import { replayCommands, type OpenFile } from '../aof/replay.ts';
import { RdbError } from '../rdb/errors.ts';
import { RdbReader } from '../rdb/reader.ts';
import { Damage } from './damage.ts';
import type { Disk } from './disk.ts';
import { startsAsRdb, type Source } from './source.ts';

const CHUNK_BYTES = 2 ** 20;

export interface Loaded {
  rdbKeys: number;
  overdueKeys: number;
  /** A last command or transaction that was never finished, and so never acknowledged. */
  torn: Damage | undefined;
}

/** Returns where the RDB ends. */
async function loadRdb(engine: Engine, source: OpenFile, isBase: boolean, loaded: Loaded): Promise<number> {
  const onLibrary = (code: Slice): void => engine.scripting.libraries.restore([code], 'append');
  const reader = new RdbReader(engine.keyspace, { onLibrary, keepsOverdueKeys: isBase });
  try {
    for (let fedBytes = 0, progress = reader.step(); progress !== 'done'; progress = reader.step()) {
      if (progress === 'busy') await nextTurn();
      else {
        const chunk = source.file.read(fedBytes, CHUNK_BYTES);
        if (chunk.length === 0) break;
        reader.feed(chunk);
        fedBytes += chunk.length;
      }
    }
    reader.end();
  } catch (error) {
    if (error instanceof RdbError) throw new Damage(source.path, error.message);
    if (!(error instanceof CommandError)) throw error;
    const cause = stringOfText(error.message);
    throw new Damage(source.path, `Cannot load a function library at offset ${reader.offset}: ${cause}`);
  }
  loaded.rdbKeys += reader.loadedKeys;
  loaded.overdueKeys += reader.skippedKeys;
  return reader.offset;
}

/** Fills an empty engine, in short steps. It changes no file, and throws `Damage` for one that is not sound. */
export async function load(
  engine: Engine,
  disk: Disk,
  { kind, paths }: Pick<Source, 'kind' | 'paths'>,
): Promise<Loaded> {
  const loaded: Loaded = { rdbKeys: 0, overdueKeys: 0, torn: undefined };
  const releaseKeys = engine.keyspace.expiry.hold();
  try {
    for (const path of paths) {
      if (loaded.torn) throw loaded.torn;
      const { size } = disk.stat(path)!;
      const file = disk.open(path, 'read');
      const source = { path, file, size };
      try {
        const hasRdb = kind === 'dump' || path.endsWith('.base.rdb') || startsAsRdb(file.read(0, 16));
        const start = hasRdb ? await loadRdb(engine, source, kind === 'aof', loaded) : 0;
        const end = kind === 'dump' ? size : await replayCommands(engine, source, start);
        const cause = `The command or transaction at offset ${end} is unfinished`;
        if (end < size) loaded.torn = new Damage(path, cause, end);
      } finally {
        file.close();
      }
    }
  } finally {
    releaseKeys();
  }
  return loaded;
}

export async function cut(disk: Disk, { path, soundBytes }: Damage): Promise<void> {
  const file = disk.open(path, 'append');
  try {
    file.truncate(soundBytes!);
    await file.sync().soon();
  } finally {
    file.close();
  }
}
