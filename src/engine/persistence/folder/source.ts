/**
 * Which of a folder's files hold the newest data. Redis goes by `appendonly`, and so starts with old data or
 * none when that has been switched. Here each RDB names its lineage, and a dump that shares the AOF's is known
 * to hold nothing that the AOF lacks. Only a dump from elsewhere has to be judged by its time, and that is
 * reported.
 */
import { createHash } from 'node:crypto';
import { Slice } from '../../../bytes/slice.ts';
import type { Part } from '../aof/manifest.ts';
import { RdbError } from '../rdb/errors.ts';
import { Opcode } from '../rdb/format.ts';
import { RdbInput } from '../rdb/input.ts';
import { readStart } from './disk.ts';
import type { Folder } from './folder.ts';

export const LINEAGE_FIELD = 'redstart-lineage';
const HEAD_BYTES = 1024;
const RDB_HEADER_BYTES = 9;

export interface Source {
  readonly kind: 'dump' | 'aof';
  /** In the order to load them. */
  readonly paths: readonly string[];
  /** For an AOF that has a manifest. */
  readonly parts?: readonly Part[];
  readonly lineage: string;
  /** What to tell the operator, when there was a choice that the files did not settle. */
  readonly warning?: string;
}

export function startsAsRdb(head: Buffer): boolean {
  return /^(REDIS|VALKEY)/.test(head.toString('latin1', 0, RDB_HEADER_BYTES));
}

/** A file that names no lineage starts one of its own. */
function readHead({ disk }: Folder, path: string): { lineage: string; takenAtMs: number } {
  const head = readStart(disk, path, HEAD_BYTES);
  const fields = new Map<string, string>();
  const input = new RdbInput(Slice.of(head), HEAD_BYTES);
  try {
    input.raw(RDB_HEADER_BYTES);
    while (startsAsRdb(head) && input.byte() === Opcode.aux)
      fields.set(input.string().text(), input.string().text());
  } catch (error) {
    if (!(error instanceof RdbError)) throw error;
  }
  return {
    lineage: fields.get(LINEAGE_FIELD) ?? createHash('sha256').update(head).digest('hex').slice(0, 32),
    takenAtMs: Number(fields.get('ctime')) * 1000,
  };
}

function findAof(folder: Folder): Source | undefined {
  const parts = folder.readManifest();
  if (!parts && !folder.disk.stat(folder.singleAofPath)) return undefined;
  const paths = parts?.map((part) => folder.pathOf(part)) ?? [folder.singleAofPath];
  return { kind: 'aof', paths, parts, lineage: readHead(folder, paths[0]).lineage };
}

/** Undefined for a folder with no data. It changes nothing. */
export function chooseSource(folder: Folder, isAofOn: boolean): Source | undefined {
  const { disk, dumpPath } = folder;
  const aof = findAof(folder);
  const dumpFacts = disk.stat(dumpPath);
  if (!dumpFacts) return aof;
  const { lineage, takenAtMs } = readHead(folder, dumpPath);
  const dump: Source = { kind: 'dump', paths: [dumpPath], lineage };
  if (!aof) return dump;
  if (aof.lineage === lineage) return aof;

  const appendedAtMs = Math.max(...aof.paths.map((path) => disk.stat(path)!.modifiedAtMs));
  // A dump that was begun before the last append and finished after it could be either, so the setting decides.
  const isDumpNewer = takenAtMs > appendedAtMs || (!isAofOn && dumpFacts.modifiedAtMs > appendedAtMs);
  const aofPath = aof.parts ? folder.aofPath : folder.singleAofPath;
  return isDumpNewer
    ? {
        ...dump,
        warning: `${dumpPath} is newer than ${aofPath}, so it is loaded, and the AOF is kept as a .bak`,
      }
    : {
        ...aof,
        warning: `${aofPath} is loaded, and ${dumpPath} is not, since it is not known to be newer. To load it instead, move the AOF away`,
      };
}
