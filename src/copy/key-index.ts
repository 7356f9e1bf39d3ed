import { Slice } from '../bytes/slice.ts';
import { Engine } from '../engine/engine.ts';
import type { Entry } from '../engine/keyspace/entry.ts';
import { StringValue } from '../engine/types/string.ts';

/** A few bytes for each of any number of keys. A `Map` would fill the heap, and ends at 2^24. */
export class KeyIndex {
  private readonly engine = new Engine({ config: { databases: 1 } });

  get(database: number, key: Buffer): Buffer | undefined {
    const entry = this.entryOf(database, key);
    return entry.exists ? entry.value().clone().bytes : undefined;
  }

  set(database: number, key: Buffer, note: Buffer = Buffer.alloc(0)): void {
    StringValue.store(this.entryOf(database, key), Slice.of(note), undefined);
  }

  close(): void {
    this.engine.close();
  }

  private entryOf(database: number, key: Buffer): Entry {
    return this.engine.keyspace.databases[0].stored(
      Slice.of(Buffer.concat([Buffer.from(`${database} `), key])),
    );
  }
}
