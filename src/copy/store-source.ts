import type { Commander } from '../core/backend.ts';
import { primariesOf } from '../core/server-info.ts';
import { clockAheadMsOf, identitiesOf, infoOfPrimaries, send, type Connection } from './connection.ts';
import type { Batch, Item, Library, Source } from './ends.ts';
import { readItem, readLibraries } from './store-reads.ts';

const KEYS_PER_SCAN = 1000;
const MOST_KEYS = 250;
const BATCH_BYTES = 4 * 1024 * 1024;

export class StoreSource implements Source {
  readonly isLive: boolean;
  readonly clockAheadMs: number;
  readonly identities: readonly string[];
  private readonly connection: Connection;

  private constructor(connection: Connection, clockAheadMs: number, identities: string[]) {
    this.connection = connection;
    this.isLive = connection.backend.network !== undefined;
    this.clockAheadMs = clockAheadMs;
    this.identities = identities;
  }

  static async on(connection: Connection): Promise<StoreSource> {
    return new StoreSource(connection, await clockAheadMsOf(connection), await identitiesOf(connection));
  }

  async keyCounts(): Promise<Map<number, number>> {
    const counts = new Map<number, number>();
    for (const info of await infoOfPrimaries(this.connection, 'keyspace')) {
      for (const [name, line] of Object.entries(info)) {
        const [, database, keys] = /^db(\d+) keys=([1-9]\d*)/.exec(`${name} ${line}`)?.map(Number) ?? [];
        if (keys) counts.set(database, (counts.get(database) ?? 0) + keys);
      }
    }
    return counts;
  }

  /** A Cluster's primaries each have their own, and a library that only some have is copied too. */
  async libraries(): Promise<Library[] | undefined> {
    const lists = await Promise.all(
      (await primariesOf(this.connection.backend)).map((primary) => readLibraries(primary)),
    );
    if (lists.includes(undefined)) return undefined;
    return [...new Map((lists as Library[][]).flat().map((library) => [library.name, library])).values()];
  }

  async *batches(databases: readonly number[]): AsyncIterable<Batch> {
    for (const database of databases) {
      for await (const items of scan(await this.connection.database(database))) yield { database, items };
    }
  }

  async isOutdated(): Promise<boolean> {
    return (await this.connection.isOutdated?.()) ?? false;
  }

  close(): Promise<void> {
    return this.connection.close();
  }
}

/** A value's size is known only once it has come, so each batch is sized by the one before, from one key up. */
async function* scan(database: Commander): AsyncIterable<Item[]> {
  let batchKeys = 1;
  let cursor = '0';
  do {
    const [next, keys] = (await send(database, ['SCAN', cursor, 'COUNT', KEYS_PER_SCAN])) as [
      Buffer,
      Buffer[],
    ];
    cursor = next.toString();
    while (keys.length > 0) {
      const asked = keys.splice(0, batchKeys);
      const items = (await Promise.all(asked.map((key) => readItem(database, key)))).filter(
        (item) => item !== undefined,
      );
      const bytes = items.reduce((sum, { payload }) => sum + payload.length, 1);
      batchKeys = Math.min(MOST_KEYS, batchKeys * 2, Math.ceil((BATCH_BYTES * asked.length) / bytes));
      yield items;
    }
  } while (cursor !== '0');
}
