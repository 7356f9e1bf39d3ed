import type { Slice } from '../../../bytes/slice.ts';
import type { Engine } from '../../engine.ts';
import type { Folder } from '../folder/folder.ts';
import { doNow, regardless, type Work } from '../folder/work.ts';
import type { Receipts } from '../receipts.ts';
import { FlushTiming } from './flush-timing.ts';
import type { Increment } from './increment.ts';
import { Lull } from './lull.ts';
import { Reserve } from './reserve.ts';

/** A replica cannot refuse its primary's writes. Past this, it stops holding them for the disk. */
const MOST_UNWRITTEN_BYTES = 64 * 2 ** 20;
const MOST_GATHERED_BYTES = 256 * 1024;

export interface Trouble {
  readonly cause: Error;
  /** Whether memory holds a client's write that is not kept, and that no read may show. */
  readonly hidesData: boolean;
}

function isFull(error: unknown): boolean {
  return /^(ENOSPC|EDQUOT)$/.test((error as NodeJS.ErrnoException).code ?? '');
}

/** Takes the journal to the disk as `appendfsync` says, and lets answers go once it is there. */
export class AppendLog {
  position = 0;
  syncedPosition = 0;
  /** While there is any, writes are refused. */
  trouble: Trouble | undefined = undefined;
  /** The increment that the manifest lists. There is none until the data in memory has a base. */
  current: Increment | undefined = undefined;
  /** The increment of a rewrite, while a crash could leave either manifest. */
  private next: Increment | undefined = undefined;
  private readonly engine: Engine;
  private readonly folder: Folder;
  private readonly receipts: Receipts;
  private readonly reserve: Reserve;
  private readonly onChange: () => void;
  private readonly timing = new FlushTiming(() => this.flush());
  private readonly lull: Lull;
  private stopFollowing: (() => void) | undefined = undefined;
  private syncing: Promise<void> | undefined = undefined;
  private wantsSync = false;
  private hasBeenKept = false;

  /** `onChange` hears when trouble starts or ends. */
  constructor(engine: Engine, folder: Folder, onChange: () => void) {
    this.engine = engine;
    this.folder = folder;
    this.receipts = engine.persistence.receipts;
    this.lull = new Lull(this.receipts.answered, () => this.flush());
    this.reserve = new Reserve(folder.disk, folder.reservePath);
    this.onChange = onChange;
  }

  get isOn(): boolean {
    return this.stopFollowing !== undefined;
  }

  /** Whether the files on disk can be relied on to lead to the data in memory. */
  get isSound(): boolean {
    return this.current !== undefined && this.current.failure === undefined;
  }

  get isSyncing(): boolean {
    return this.syncing !== undefined || this.lull.isAwaited;
  }

  start(): void {
    this.stopFollowing ??= this.engine.journal.follow(this.noteUnit);
  }

  stop(): Promise<unknown> {
    const closed = this.detach();
    this.stopFollowing?.();
    this.stopFollowing = undefined;
    this.hasBeenKept = false;
    this.reserve.giveUp();
    this.receipts.release();
    this.setTrouble(undefined);
    return closed;
  }

  /** Leaves the files as they are now. Nothing more is kept until a rewrite has ended. */
  detach(): Promise<unknown> {
    this.flush(true);
    const increments = [this.current, this.next].filter((one) => one !== undefined);
    if (this.current) this.receipts.release();
    this.current = this.next = undefined;
    return Promise.allSettled(increments.flatMap((one) => [one.sync().soon(), one.close()]));
  }

  /** The files may be another process's by now, so what has yet to be kept is neither written nor acknowledged. */
  abandon(cause: Error): void {
    if (!this.receipts.isHolding) return void this.stop();
    this.fail(cause);
    for (const increment of [this.current, this.next]) void increment?.close();
    this.current = this.next = undefined;
  }

  /** Writes and syncs this one too, until `adopt` or `leave`. */
  join(increment: Increment): void {
    if (this.isOn) this.next = increment;
  }

  /** Returns false if it had not joined, or has been detached since. */
  leave(increment: Increment): boolean {
    if (this.next !== increment) return false;
    this.next = undefined;
    return true;
  }

  /** Goes on in an increment that the manifest lists. */
  adopt(increment: Increment): void {
    const isFirst = !this.current;
    void this.current?.close();
    this.current = increment;
    this.hasBeenKept = true;
    if (increment.failure) return this.fail(increment.failure);
    // Writes were answered at once while there was no AOF. From now on, whatever is shown is kept.
    if (isFirst && this.syncedPosition < this.position) this.receipts.noteWrite();
    this.requestSync();
    this.recover();
  }

  /**
   * Hands all that has been journaled to the system. What must wait for an fsync anyway is gathered until
   * that can begin, unless `atOnce`.
   */
  flush(atOnce = false): void {
    if (!this.current && !this.awaitsBase) this.receipts.release();
    if (!this.current) return;
    const isStrict = this.engine.config.settings.appendfsync === 'always';
    const isSynced = this.syncedPosition === this.position;
    const mayGather = isStrict && !isSynced && !atOnce && this.current.unwrittenBytes < MOST_GATHERED_BYTES;
    if (mayGather && (this.syncing || !this.lull.hasCome(this.position))) return;
    if (!this.write()) return;
    if (!isStrict || isSynced) this.receipts.release();
    if ((isStrict || this.wantsSync) && !isSynced && this.isSound) this.syncing ??= this.sync();
  }

  requestSync(): void {
    this.wantsSync = this.syncedPosition < this.position;
    this.flush();
  }

  /** Returns once all that has been journaled is on the disk, or throws. */
  *syncAll(): Work {
    const { position, current, next } = this;
    if (!current || !this.write()) throw this.trouble?.cause ?? new Error('The AOF has no base yet');
    try {
      yield current.sync();
      if (next && next === this.next) yield next.sync();
    } catch (error) {
      if (current === this.current) this.failSync(error as Error);
      throw error;
    }
    this.noteSynced(position);
  }

  /** The same while the event loop waits. A failure reaches those who wait, through their receipts. */
  syncNow(): void {
    if (this.current) doNow(regardless(this.syncAll()));
  }

  /** Called once a second. */
  tick(): void {
    if (this.engine.config.settings.appendfsync === 'everysec') this.requestSync();
    if (!this.trouble) return;
    if ((this.current?.unwrittenBytes ?? 0) > MOST_UNWRITTEN_BYTES) void this.detach();
    this.recover();
  }

  /** Whoever waits is told that their writes may not be kept, and later writes are refused. */
  fail(cause: Error): void {
    const hidesData = this.receipts.isHolding || this.trouble?.hidesData === true;
    if (this.receipts.isHolding) this.receipts.fail(cause);
    this.setTrouble({ cause, hidesData });
  }

  private readonly noteUnit = ({ length }: Slice): void => {
    this.position += length;
    // In trouble, only keys that expire and a primary's writes get here, and a restart would repeat both.
    if (!this.trouble && (this.current || this.awaitsBase)) this.receipts.noteWrite();
    this.timing.noteAppend(length);
  };

  /** A replica that is promoted just after a full sync has promised to keep writes, and has nowhere to yet. */
  private get awaitsBase(): boolean {
    return this.hasBeenKept && this.engine.config.settings.replicaof === undefined;
  }

  private write(): boolean {
    if (!this.folder.confirmLock()) return false;
    try {
      this.current!.write();
      this.next?.write();
      return true;
    } catch (error) {
      if (!isFull(error) || !this.reserve.giveUp()) {
        this.fail(error as Error);
        return false;
      }
      this.setTrouble({ cause: error as Error, hidesData: this.trouble?.hidesData === true });
      return this.write();
    }
  }

  private async sync(): Promise<void> {
    const { position, current, next } = this;
    this.wantsSync = false;
    this.receipts.seal();
    this.lull.noteSyncBegan();
    const outcomes = await Promise.allSettled([current!.sync().soon(), next?.sync().soon()]);
    this.lull.noteSyncEnded();
    this.syncing = undefined;
    const failure = this.current?.failure ?? this.next?.failure;
    if (failure) return this.failSync(failure);
    // A file that failed and has been left behind since is no loss, once its successor is synced.
    if (outcomes.some(({ status }) => status === 'rejected')) return this.requestSync();
    this.receipts.releaseSealed();
    this.noteSynced(position);
  }

  private noteSynced(position: number): void {
    this.syncedPosition = Math.max(this.syncedPosition, position);
    if (this.trouble?.hidesData) this.recover();
    this.flush();
    queueMicrotask(() => this.engine.persistence.onSynced?.());
  }

  /** Unless the policy is `always`, those who wait need only the write. */
  private failSync(cause: Error): void {
    if (this.engine.config.settings.appendfsync !== 'always') this.flush();
    this.fail(cause);
  }

  /** Takes writes again if all that was journaled is kept, and the reserve is in place. */
  private recover(): void {
    if (!this.isSound || this.next?.failure || !this.write()) return;
    const isStrict = this.engine.config.settings.appendfsync === 'always';
    if (this.trouble?.hidesData && isStrict && this.syncedPosition < this.position) return this.flush();
    try {
      this.reserve.take();
      this.setTrouble(undefined);
    } catch (error) {
      this.setTrouble({ cause: error as Error, hidesData: false });
    }
  }

  private setTrouble(trouble: Trouble | undefined): void {
    const { logger } = this.engine;
    if (trouble && !this.trouble)
      logger.error(
        `Redstart: writes are refused, because the AOF cannot be written: ${trouble.cause.message}`,
      );
    if (!trouble && this.trouble && this.isOn) logger.warn('Redstart: the AOF can be written again');
    this.trouble = trouble;
    this.onChange();
  }
}
