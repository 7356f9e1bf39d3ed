import type { FileHandle } from 'node:fs/promises';
import type { Entry } from '../engine/keyspace/entry.ts';
import { RdbReader } from '../engine/persistence/rdb/reader.ts';
import type { Library } from './ends.ts';
import type { Workbench } from './workbench.ts';

/** The most that a file may use. */
export const RDB_DATABASES = 1024;
const CHUNK_BYTES = 64 * 1024;

export interface RdbVisitor {
  /** The entry is good during the call. Keys whose time has passed come too. */
  onKey(entry: Entry): void;
  onLibrary?(library: Library): void;
}

/** Reads a file from its start, holding one key at a time. It yields after each piece of work. */
export async function* walkRdb(
  file: FileHandle,
  workbench: Workbench,
  visitor: RdbVisitor,
): AsyncIterable<void> {
  const reader = new RdbReader(workbench.engine.keyspace, {
    keepsOverdueKeys: true,
    divertKey: (entry) => visitor.onKey(entry),
    onLibrary(source) {
      const name = /^#!.*\sname=(\S+)/i.exec(source.utf8())?.[1] ?? '';
      visitor.onLibrary?.({ name, source: source.clone().bytes });
    },
  });
  try {
    for (let offset = 0, progress = reader.step(); progress !== 'done'; progress = reader.step()) {
      workbench.sweep();
      yield;
      if (progress === 'busy') continue;
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(CHUNK_BYTES), 0, CHUNK_BYTES, offset);
      if (bytesRead === 0) break;
      reader.feed(buffer.subarray(0, bytesRead));
      offset += bytesRead;
    }
    reader.end();
    yield;
  } finally {
    reader.close();
  }
}
