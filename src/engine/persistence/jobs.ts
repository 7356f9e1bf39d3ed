import type { Engine } from '../engine.ts';
import type { AppendLog } from './aof/append-log.ts';
import { rewriteAof } from './aof/rewrite.ts';
import { writeDump } from './dump.ts';
import type { Folder } from './folder/folder.ts';
import { doNow, doSoon, type Work } from './folder/work.ts';
import { JobRecord } from './job-record.ts';
import { Job } from './job.ts';

/** Saves and rewrites: one at a time, when asked for and when the settings call for one. */
export class Jobs {
  readonly saves = new JobRecord();
  readonly rewrites = new JobRecord();
  lineage = '';
  /** The size of the AOF without its last increment, and its whole size when it was last loaded or rewritten. */
  settledBytes = 0;
  startingBytes = 0;
  /** While memory holds only part of the data, or the folder is no longer ours, no job may start. */
  isSuspended = true;
  private readonly engine: Engine;
  private readonly folder: Folder;
  private readonly log: AppendLog;
  private readonly onChange: () => void;
  private running: { readonly job: Job; readonly ended: Promise<unknown> } | undefined = undefined;

  /** `onChange` hears when a job has ended. */
  constructor(engine: Engine, folder: Folder, log: AppendLog, onChange: () => void) {
    this.engine = engine;
    this.folder = folder;
    this.log = log;
    this.onChange = onChange;
  }

  get aofBytes(): number {
    return this.settledBytes + (this.log.current?.size ?? 0);
  }

  get isBusy(): boolean {
    return this.running !== undefined;
  }

  /** Resolves to the error if it failed. No job may be running. */
  save(): Promise<Error | undefined> {
    return this.run(this.saves, 'the snapshot could not be saved', (job) => this.saving(job));
  }

  rewrite(): Promise<Error | undefined> {
    return this.run(this.rewrites, 'the AOF could not be rewritten', (job) => this.rewriting(job));
  }

  /** Blocks until it is done, and throws if it fails. */
  saveNow(): void {
    const { engine, folder, saves } = this;
    saves.start(folder.disk.clock.nowMs());
    try {
      doNow(this.saving(new Job(engine, folder.disk)));
      saves.end(folder.disk.clock.nowMs(), 'done');
    } catch (error) {
      saves.end(folder.disk.clock.nowMs(), 'failed');
      throw error;
    } finally {
      this.onChange();
    }
  }

  /** Starts the job that is due, if any is. */
  startDue(): void {
    if (this.running || this.isSuspended) return;
    const { saves, rewrites } = this;
    const nowMs = this.folder.disk.clock.nowMs();
    if (rewrites.isScheduled || (rewrites.isRested(nowMs) && this.isRewriteDue)) void this.rewrite();
    else if (saves.isScheduled || (saves.isRested(nowMs) && this.isSaveDue)) void this.save();
  }

  cancelRewrite(): void {
    if (this.rewrites.isRunning) this.running!.job.cancel();
  }

  /** Has a rewrite make way for SAVE, and start again afterwards. */
  postponeRewrite(): void {
    this.rewrites.isScheduled ||= this.rewrites.isRunning;
    this.cancelRewrite();
  }

  /** Starts no more jobs, and resolves once none is running. */
  async suspend(): Promise<void> {
    this.isSuspended = true;
    this.running?.job.cancel();
    await this.running?.ended;
  }

  private get isRewriteDue(): boolean {
    const { log, aofBytes } = this;
    const { settings } = this.engine.config;
    if (!log.isOn) return false;
    if (!log.isSound || log.trouble?.hidesData) return true;
    const percentage = settings['auto-aof-rewrite-percentage'];
    const hasGrown = aofBytes >= this.startingBytes * (1 + percentage / 100);
    return percentage > 0 && hasGrown && aofBytes > settings['auto-aof-rewrite-min-size'];
  }

  private get isSaveDue(): boolean {
    const { persistence, clock, config } = this.engine;
    const { unsavedChanges, savedAtMs } = persistence;
    if (config.settings.save.length > 0 && this.saves.failures > 0) return true;
    return config.settings.save.some(
      ({ seconds, changes }) => unsavedChanges >= changes && clock.nowMs() - savedAtMs >= seconds * 1000,
    );
  }

  private *saving(job: Job): Work {
    const { engine, folder, log, lineage } = this;
    const { changes } = engine.keyspace;
    this.lineage = yield* writeDump(job, { folder, log, lineage });
    engine.persistence.noteSaved(changes);
  }

  private *rewriting(job: Job): Work {
    const { engine, folder, log, lineage } = this;
    this.settledBytes = yield* rewriteAof(job, { engine, folder, log, lineage });
    this.startingBytes = this.aofBytes;
  }

  private run(record: JobRecord, complaint: string, work: (job: Job) => Work): Promise<Error | undefined> {
    const { engine, folder, log } = this;
    const job = new Job(engine, folder.disk);
    const end = (error?: Error): Error | undefined => {
      const outcome = !error ? 'done' : job.isCancelled ? 'cancelled' : 'failed';
      this.running = undefined;
      record.end(folder.disk.clock.nowMs(), outcome);
      if (outcome === 'failed') engine.logger.error(`Redstart: ${complaint}: ${error!.message}`);
      if (outcome === 'failed' && record === this.rewrites && log.isOn && !log.current) log.fail(error!);
      this.onChange();
      this.startDue();
      return error;
    };
    record.start(folder.disk.clock.nowMs());
    const ended = job.inTurn(() => doSoon(work(job))).then(() => end(), end);
    this.running = { job, ended };
    return ended;
  }
}
