/**
 * A rewrite builds a new base and its increment beside the old files, which go on getting every write. One
 * rename of the manifest then changes over. So at every moment the manifest leads to all that was acknowledged,
 * no file but the last can be torn, and a rewrite that fails leaves nothing behind.
 */
import type { Engine } from '../../engine.ts';
import type { Folder } from '../folder/folder.ts';
import { regardless, type Work } from '../folder/work.ts';
import type { Job } from '../job.ts';
import type { AppendLog } from './append-log.ts';
import { Increment } from './increment.ts';
import type { Part } from './manifest.ts';

const MOST_UNWRITTEN_BYTES = 256 * 1024;

export interface Rewrite {
  readonly engine: Engine;
  readonly folder: Folder;
  readonly log: AppendLog;
  readonly lineage: string;
}

function* removeParts(folder: Folder, parts: readonly Part[]): Work {
  for (const part of parts) yield folder.disk.remove(folder.pathOf(part));
}

/**
 * Writes go on while a rewrite waits for an fsync. Were they left to gather, they would take memory without
 * bound, and then one long write. Returns a function that stops this.
 */
function keepWriting(increment: Increment, { journal }: Engine): () => void {
  const stop = journal.follow(() => {
    try {
      if (increment.unwrittenBytes > MOST_UNWRITTEN_BYTES) increment.write();
    } catch {
      // The rewrite's own next write goes on from the same byte, and fails it if the fault lasts.
      stop();
    }
  });
  return stop;
}

/** Returns the size of the new base. */
export function* rewriteAof(job: Job, { engine, folder, log, lineage }: Rewrite): Work<number> {
  const { disk } = folder;
  const parts = folder.prepareParts();
  const increment = new Increment(
    engine.journal,
    disk.open(folder.pathOf(parts[1]), 'create'),
    0,
    folder.distrust,
  );
  const stopWriting = keepWriting(increment, engine);
  let baseBytes: number;
  try {
    job.begin(lineage, true);
    baseBytes = yield* job.writeTo(folder.pathOf(parts[0]), () => increment.write());
    yield* folder.draftManifest(parts);
    job.check();
    increment.write();
    stopWriting();
    log.join(increment);
    yield increment.sync();
    job.check();
    if (increment.failure) throw increment.failure;
    folder.publishManifest();
  } catch (error) {
    stopWriting();
    job.dropSnapshot();
    log.leave(increment);
    void increment.close();
    yield* regardless(removeParts(folder, parts));
    throw error;
  }

  try {
    yield disk.syncFolder(folder.aofPath);
  } catch (error) {
    // A power cut could now leave either manifest, so the old files stay, and only another rewrite settles it.
    increment.failure ??= error as Error;
    throw error;
  } finally {
    if (log.leave(increment)) log.adopt(increment);
    else void increment.close();
  }
  if (!increment.failure) folder.trust();
  yield* regardless(folder.removePartsBut(parts));
  return baseBytes;
}
