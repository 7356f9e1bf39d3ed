import { invalidArgument } from '../../core/errors.ts';
import { NEEDS_FOLDER } from '../config/persistence-directives.ts';
import type { Engine } from '../engine.ts';
import type { Disk } from './folder/disk.ts';
import { JobRecord } from './job-record.ts';
import { Receipts } from './receipts.ts';
import type { Storage } from './storage.ts';

const NO_JOBS = new JobRecord();

/** What the rest of the engine knows of the disk. The code for a folder is loaded only if there is one. */
export class Persistence {
  /** The error that a write gets while it could not be kept, with its code. */
  writeRefusal: string | undefined = undefined;
  /** Called after `syncedPosition` has risen, outside any command. */
  onSynced: (() => void) | undefined = undefined;
  storage: Storage | undefined = undefined;
  /** When the last snapshot was saved, or else when the engine started. */
  savedAtMs: number;
  readonly receipts = new Receipts();
  private readonly engine: Engine;
  private savedChanges = 0;
  private finishing: Promise<void> | undefined = undefined;

  constructor(engine: Engine) {
    this.engine = engine;
    this.savedAtMs = engine.startedAtMs;
  }

  /** How many bytes of the journal the AOF has been given. It never falls. */
  get position(): number {
    return this.storage?.log.position ?? 0;
  }

  /** How far the disk is known to have them. Between a replacement and its new base, this stands still. */
  get syncedPosition(): number {
    return this.storage?.log.syncedPosition ?? 0;
  }

  /** Whether there is an AOF, without which `syncedPosition` means nothing. */
  get isAppending(): boolean {
    return this.storage?.log.isOn ?? false;
  }

  get unsavedChanges(): number {
    return this.engine.keyspace.changes - this.savedChanges;
  }

  /** Locks and loads `dir`, if it was given. It comes before any client does. */
  async open(disk?: Disk): Promise<void> {
    const { hasFolder, settings } = this.engine.config;
    if (!hasFolder && settings.appendonly)
      throw invalidArgument(`Cannot use 'appendonly yes': ${NEEDS_FOLDER}`);
    if (!hasFolder) return;
    const { Storage } = await import('./storage.ts');
    const storage = new Storage(this.engine, disk);
    await storage.open();
    this.storage = storage;
  }

  /** Hands the AOF's buffer to the system now, and not at the end of the turn. */
  flush(): void {
    this.storage?.log.flush();
  }

  /** Has the AOF reach the disk soon, whatever `appendfsync` says, because a client waits for that. */
  requestSync(): void {
    // The caller may be a command, and the turn's other writes should share the call.
    if (this.storage) setImmediate(() => this.storage!.log.requestSync());
  }

  /** A full sync is about to drop the data. The files keep the old data until `endReplacement`. */
  beginReplacement(): void {
    this.storage?.beginReplacement();
  }

  /** The data in memory is again the data to keep. The files change over to it in one step. */
  endReplacement(): void {
    this.storage?.endReplacement();
  }

  noteSaved(changes: number): void {
    this.savedChanges = changes;
    this.savedAtMs = this.engine.clock.nowMs();
  }

  /** The last writing before a stop. If it fails the engine goes on, unless it `isForced`. */
  finish(saves = this.engine.config.settings.save.length > 0, isForced = false): Promise<void> {
    return (
      (this.finishing ??= this.storage?.finish(saves).catch((error: unknown) => {
        if (isForced) return;
        this.finishing = undefined;
        throw error;
      })) ?? Promise.resolve()
    );
  }

  info(): Record<string, string | number> {
    const { log, jobs, folder, loaded } = this.storage ?? {};
    const { saves = NO_JOBS, rewrites = NO_JOBS } = jobs ?? {};
    const nowMs = folder?.disk.clock.nowMs() ?? 0;
    const awaitsBase = this.isAppending && !log?.current && !rewrites.isRunning;
    return {
      loading: this.engine.replication.upstream?.isLoading ? 1 : 0,
      async_loading: 0,
      rdb_changes_since_last_save: this.unsavedChanges,
      rdb_bgsave_in_progress: Number(saves.isRunning),
      rdb_last_save_time: Math.floor(this.savedAtMs / 1000),
      rdb_last_bgsave_status: saves.status,
      rdb_last_bgsave_time_sec: saves.lastSeconds,
      rdb_current_bgsave_time_sec: saves.secondsRunning(nowMs),
      rdb_saves: saves.runs,
      rdb_last_load_keys_expired: loaded?.overdueKeys ?? 0,
      rdb_last_load_keys_loaded: loaded?.rdbKeys ?? 0,
      aof_enabled: Number(this.isAppending),
      aof_rewrite_in_progress: Number(rewrites.isRunning),
      aof_rewrite_scheduled: Number(rewrites.isScheduled || awaitsBase),
      aof_last_rewrite_time_sec: rewrites.lastSeconds,
      aof_current_rewrite_time_sec: rewrites.secondsRunning(nowMs),
      aof_last_bgrewrite_status: rewrites.status,
      aof_rewrites: rewrites.runs,
      aof_rewrites_consecutive_failures: rewrites.failures,
      aof_last_write_status: log?.trouble ? 'err' : 'ok',
      ...(log?.isOn && {
        aof_current_size: jobs!.aofBytes,
        aof_base_size: jobs!.startingBytes,
        aof_pending_rewrite: Number(rewrites.isScheduled),
        aof_buffer_length: log.current?.unwrittenBytes ?? 0,
        aof_pending_bio_fsync: Number(log.isSyncing),
      }),
    };
  }
}
