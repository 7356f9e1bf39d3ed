import type { Commander } from '../core/backend.ts';
import { hasCode } from '../core/errors.ts';
import { primariesOf } from '../core/server-info.ts';
import { RdbError } from '../engine/persistence/rdb/errors.ts';
import { versionOf } from '../engine/persistence/rdb/payload.ts';
import { clockAheadMsOf, identitiesOf, send, sendIfAllowed, type Connection } from './connection.ts';
import {
  deadlinesAgree,
  hasPassed,
  type Batch,
  type Item,
  type Library,
  type Likeness,
  type Outcome,
  type Target,
} from './ends.ts';
import { keyWord, readItem, readLibraries } from './store-reads.ts';
import { Workbench } from './workbench.ts';

/** A server hangs up on a command that is past either of these. */
const SIZE_LIMITS = ['proto-max-bulk-len', 'client-query-buffer-limit'];
const DEFAULT_SIZE_LIMIT = 512 * 1024 * 1024;
/** What RESTORE takes besides its key and payload. */
const COMMAND_BYTES = 128;
/** Any other error, such as OOM or READONLY, would meet every key. */
const ABOUT_ONE_KEY = /^(ERR (?!unknown command)|NOPERM .*\bkeys?\b)/;

interface Traits {
  readonly clockAheadMs: number;
  readonly identities: readonly string[];
  /** The format of its own payloads, if it says. */
  readonly version: number | undefined;
  readonly limit: { readonly name: string; readonly bytes: number };
}

export class StoreTarget implements Target {
  readonly clockAheadMs: number;
  readonly identities: readonly string[];
  private readonly connection: Connection;
  private readonly traits: Traits;
  private readonly replaces: boolean;
  private readonly workbench = new Workbench();

  private constructor(connection: Connection, traits: Traits, replaces: boolean) {
    this.connection = connection;
    this.traits = traits;
    this.replaces = replaces;
    this.clockAheadMs = traits.clockAheadMs;
    this.identities = traits.identities;
  }

  static async on(connection: Connection, replaces: boolean): Promise<StoreTarget> {
    const { backend } = connection;
    const sample = (await sendIfAllowed(backend, ['FUNCTION', 'DUMP'])) as Buffer | undefined;
    const limits = SIZE_LIMITS.map(async (name) => {
      const setting = (await sendIfAllowed(backend, ['CONFIG', 'GET', name])) as Buffer[] | undefined;
      return { name, bytes: Number(setting?.[1] ?? DEFAULT_SIZE_LIMIT) };
    });
    const [limit] = (await Promise.all(limits)).sort((one, other) => one.bytes - other.bytes);
    const [clockAheadMs, identities] = [await clockAheadMsOf(connection), await identitiesOf(connection)];
    return new StoreTarget(
      connection,
      { clockAheadMs, identities, version: sample && versionOf(sample), limit },
      replaces,
    );
  }

  async requireDatabase(database: number): Promise<void> {
    await this.connection.database(database);
  }

  async writeLibrary(library: Library): Promise<Outcome> {
    const held = await this.sourcesOf(library);
    const lacking = held.filter(({ source }) => !source?.equals(library.source));
    if (lacking.length === 0) return 'present';
    if (!this.replaces && lacking.some(({ source }) => source)) return 'exists';
    const command = ['FUNCTION', 'LOAD', ...(this.replaces ? ['REPLACE'] : []), library.source];
    try {
      for (const { primary } of lacking) await send(primary, command);
      return 'copied';
    } catch (error) {
      if (!hasCode(error, 'COMMAND_FAILED')) throw error;
      // The reply to an earlier try may have been lost.
      return (await this.hasLibrary(library))
        ? 'copied'
        : { cause: `the target refused it: ${error.message}` };
    }
  }

  async hasLibrary(library: Library): Promise<boolean> {
    return (await this.sourcesOf(library)).every(({ source }) => source?.equals(library.source));
  }

  async write({ database, items }: Batch): Promise<Outcome[]> {
    const server = await this.connection.database(database);
    return Promise.all(items.map((item) => this.restore(server, item)));
  }

  async finish(): Promise<void> {}

  async compare({ database, items }: Batch, toleranceMs: number): Promise<Likeness[]> {
    const server = await this.connection.database(database);
    const held = await Promise.all(items.map(({ key }) => readItem(server, key)));
    return items.map(({ payload, deadline }, index) => {
      const other = held[index];
      if (!other) return 'missing';
      if (!deadlinesAgree(deadline, other.deadline, toleranceMs)) return 'other TTL';
      const isSame = this.workbench.holdSame(payload, other.payload);
      if (isSame === undefined) return 'unreadable';
      return isSame ? 'same' : 'other content';
    });
  }

  close(): Promise<void> {
    this.workbench.close();
    return this.connection.close();
  }

  private async sourcesOf({ name }: Library): Promise<{ primary: Commander; source: Buffer | undefined }[]> {
    const primaries = await primariesOf(this.connection.backend);
    const lists = await Promise.all(primaries.map((primary) => readLibraries(primary, name)));
    return primaries.map((primary, index) => ({
      primary,
      source: lists[index]?.find((one) => one.name === name)?.source,
    }));
  }

  private async restore(server: Commander, item: Item): Promise<Outcome> {
    const { key, deadline } = item;
    if (hasPassed(deadline, this)) return 'expired';
    const { version, limit } = this.traits;
    let { payload } = item;
    let obstacle: RdbError | undefined;
    try {
      if (versionOf(payload) !== version) payload = this.workbench.portable(payload, version);
    } catch (error) {
      if (!(error instanceof RdbError)) throw error;
      // A later release of the same server may still take it as it is.
      obstacle = error;
    }
    if (key.length + payload.length + COMMAND_BYTES > limit.bytes) {
      return { cause: `it takes ${payload.length} bytes, and the target's ${limit.name} is ${limit.bytes}` };
    }
    try {
      await send(server, [
        'RESTORE',
        keyWord(key),
        deadline ?? 0,
        payload,
        'ABSTTL',
        ...(this.replaces ? ['REPLACE'] : []),
      ]);
      return 'copied';
    } catch (error) {
      if (!hasCode(error, 'COMMAND_FAILED')) throw error;
      if (error.message.startsWith('BUSYKEY')) return 'exists';
      if (!ABOUT_ONE_KEY.test(error.message)) throw error;
      return { cause: obstacle?.message ?? `the target refused it: ${error.message}` };
    }
  }
}
