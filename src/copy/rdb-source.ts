import type { FileHandle } from 'node:fs/promises';
import type { Entry } from '../engine/keyspace/entry.ts';
import type { Batch, Item, Library, Source } from './ends.ts';
import { RDB_DATABASES, walkRdb } from './rdb-walk.ts';
import { Workbench } from './workbench.ts';

const MOST_KEYS = 250;

export class RdbSource implements Source {
  readonly isLive = false;
  readonly clockAheadMs = 0;
  readonly identities = [];
  private readonly file: FileHandle;
  private readonly workbench = new Workbench(RDB_DATABASES);
  private readonly counts = new Map<number, number>();
  private readonly found: Library[] = [];

  constructor(file: FileHandle) {
    this.file = file;
  }

  /** Reads the whole file, so that a fault anywhere in it is found before anything is written. */
  async check(signal: AbortSignal): Promise<void> {
    const { counts, found } = this;
    const visitor = {
      onKey: ({ db }: Entry) => counts.set(db.index, (counts.get(db.index) ?? 0) + 1),
      onLibrary: (library: Library) => found.push(library),
    };
    for await (const _ of walkRdb(this.file, this.workbench, visitor)) signal.throwIfAborted();
  }

  async keyCounts(): Promise<Map<number, number>> {
    return this.counts;
  }

  async libraries(): Promise<Library[]> {
    return this.found;
  }

  async *batches(): AsyncIterable<Batch> {
    const ready: { database: number; items: Item[] }[] = [];
    const onKey = (entry: Entry): void => {
      const last = ready.at(-1);
      if (last?.database !== entry.db.index || last.items.length === MOST_KEYS) {
        ready.push({ database: entry.db.index, items: [] });
      }
      const payload = this.workbench.payloadOf(entry);
      ready.at(-1)!.items.push({ key: entry.key.clone().bytes, payload, deadline: entry.deadline });
    };
    for await (const _ of walkRdb(this.file, this.workbench, { onKey })) yield* ready.splice(0);
  }

  /** A file that is replaced stays open as it was, and one that is written to fails its checksum. */
  async isOutdated(): Promise<boolean> {
    return false;
  }

  close(): Promise<void> {
    this.workbench.close();
    return this.file.close();
  }
}
