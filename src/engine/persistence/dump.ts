import { randomBytes } from 'node:crypto';
import type { AppendLog } from './aof/append-log.ts';
import type { Folder } from './folder/folder.ts';
import { regardless, type Work } from './folder/work.ts';
import type { Job } from './job.ts';

export interface Dump {
  readonly folder: Folder;
  readonly log: AppendLog;
  readonly lineage: string;
}

export function newLineage(): string {
  return randomBytes(16).toString('hex');
}

function* removeDraft({ disk, dumpDraftPath }: Folder): Work {
  yield disk.remove(dumpDraftPath);
}

/**
 * Replaces dump.rdb, and returns its lineage. A start prefers the AOF, so that must end up holding all that the
 * dump does, or else be gone.
 */
export function* writeDump(job: Job, { folder, log, lineage }: Dump): Work<string> {
  const { disk } = folder;
  const followsAof = log.isSound;
  const ownLineage = followsAof ? lineage : newLineage();
  job.begin(ownLineage, false);
  try {
    yield* job.writeTo(folder.dumpDraftPath);
    if (followsAof && log.current) yield* log.syncAll();
    job.check();
    yield disk.rename(folder.dumpDraftPath, folder.dumpPath);
  } catch (error) {
    job.dropSnapshot();
    yield* regardless(removeDraft(folder));
    throw error;
  }
  yield disk.syncFolder(folder.path);
  if (!followsAof) {
    void log.detach();
    yield* folder.removeAof();
  }
  return ownLineage;
}
