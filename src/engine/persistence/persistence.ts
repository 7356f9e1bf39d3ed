import type { Engine } from '../engine.ts';

/** What the engine keeps on disk. */
export class Persistence {
  /** The error that a write gets while it could not be kept, with its code. */
  writeRefusal: string | undefined = undefined;
  /** How many bytes of the journal the AOF has been given. It never falls. */
  position = 0;
  /** How far the disk is known to have them. Between a replacement and its new base, this stands still. */
  syncedPosition = 0;
  /** Called after `syncedPosition` has risen, outside any command. */
  onSynced: (() => void) | undefined = undefined;
  private readonly engine: Engine;

  constructor(engine: Engine) {
    this.engine = engine;
  }

  /** Whether there is an AOF, without which `syncedPosition` means nothing. */
  get isAppending(): boolean {
    return false;
  }

  /** Has the AOF reach the disk soon, whatever `appendfsync` says, because a client waits for that. */
  requestSync(): void {}

  /** A full sync is about to drop the data. The files keep the old data until `endReplacement`. */
  beginReplacement(): void {}

  /** The data in memory is again the data to keep. The files change over to it in one step. */
  endReplacement(): void {}

  /** The AOF's own commands are being replayed. No write may be refused, and no key counts as expired. */
  get isLoading(): boolean {
    return false;
  }

  info(): Record<string, string | number> {
    return { loading: 0, rdb_changes_since_last_save: this.engine.keyspace.changes, aof_enabled: 0 };
  }
}
