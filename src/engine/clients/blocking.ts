import { Slice } from '../../bytes/slice.ts';
import type { Timer } from '../../core/clock.ts';
import type { Args } from '../commands/command.ts';
import type { Command } from '../commands/table.ts';
import type { Context } from '../context.ts';
import type { Engine } from '../engine.ts';
import type { Database } from '../keyspace/database.ts';
import { mayEndWait, type KeyEvent, type KeyObserver } from '../keyspace/events.ts';
import type { Client, Suspension } from './client.ts';
import { KeyInterest } from './key-interest.ts';

export interface Wait {
  readonly keys: readonly Slice[];
  /** 0 waits for ever. */
  readonly timeoutMs: number;
  /** The words to run when a key is ready, which are usually those that the client sent. */
  readonly args: Args;
  /** The code of the type that it waits for. */
  readonly type: number;
  /** Whether to run it again also when a key goes or changes type, so that it can fail. */
  readonly needsKey?: boolean;
}

class Waiter implements Suspension {
  readonly client: Client;
  readonly command: Command;
  readonly db: Database;
  readonly names: string[];
  readonly args: Args;
  readonly type: number;
  readonly needsKey: boolean;
  timer: Timer | undefined = undefined;
  private readonly blocking: Blocking;

  constructor(blocking: Blocking, { client, db }: Context, { keys, args, type, needsKey = false }: Wait) {
    this.blocking = blocking;
    this.client = client;
    this.command = client.lastCommand!;
    this.db = db;
    this.names = keys.map((key) => key.text());
    this.args = args.map((arg) => arg.clone());
    this.type = type;
    this.needsKey = needsKey;
  }

  cancel(): void {
    this.blocking.forget(this);
  }

  interrupt(error?: string): void {
    this.blocking.giveUp(this, error);
  }
}

/**
 * Clients that wait for a key. A blocked command is simply run again after a command, transaction or script
 * has changed one of its keys, in the order in which the clients blocked.
 */
export class Blocking implements KeyObserver {
  private readonly engine: Engine;
  private readonly waiters: KeyInterest<Waiter>;
  /** The sets of waiters whose key has changed, each with that key. */
  private readonly ready = new Map<ReadonlySet<Waiter>, string>();
  /** The waiter whose command is being run again. */
  private retrying: Waiter | undefined = undefined;
  private needingKeys = 0;

  constructor(engine: Engine) {
    this.engine = engine;
    this.waiters = new KeyInterest(engine.keyspace, this);
  }

  get keyCount(): number {
    return this.waiters.keyCount;
  }

  /** How many keys have a waiter that fails if the key goes. */
  get neededKeyCount(): number {
    if (this.needingKeys === 0) return 0;
    const lines = this.engine.keyspace.databases.flatMap((db) => [...this.waiters.entries(db)]);
    return lines.filter(([, waiters]) => [...waiters].some((waiter) => waiter.needsKey)).length;
  }

  get hasReadyKeys(): boolean {
    return this.ready.size > 0;
  }

  /** Suspends the client, whose command then returns with no answer. Returns false if it may not block. */
  block(ctx: Context, wait: Wait): boolean {
    if (!ctx.mayBlock) return false;
    // A client that has to go on waiting keeps its place and its deadline.
    const waiter = this.retrying ?? new Waiter(this, ctx, wait);
    ctx.client.suspension = waiter;
    if (waiter === this.retrying) return true;
    if (waiter.needsKey) this.needingKeys++;
    for (const name of waiter.names) this.waiters.add(waiter.db, name, waiter);
    if (wait.timeoutMs > 0)
      waiter.timer = this.engine.clock.setTimer(wait.timeoutMs, () => this.giveUp(waiter));
    return true;
  }

  keyEvent(db: Database, name: string, event: KeyEvent): void {
    const waiters = this.waiters.get(db, name);
    if (waiters && mayEndWait(event)) this.ready.set(waiters, name);
  }

  databaseReplaced(db: Database): void {
    for (const [name, waiters] of this.waiters.entries(db)) this.ready.set(waiters, name);
  }

  /** Serving one client can make another key ready, and that is served too. */
  serveReady(): void {
    for (const [waiters, name] of this.ready) {
      this.ready.delete(waiters);
      const key = Slice.fromText(name);
      for (const waiter of waiters) {
        const entry = waiter.db.locate(key);
        if (waiter.needsKey || (entry.exists && entry.type === waiter.type)) this.retry(waiter);
        // Once the key is used up, a long line of waiters need not be walked.
        else if (!entry.exists && this.needingKeys === 0) break;
      }
    }
  }

  forget(waiter: Waiter): void {
    waiter.timer?.cancel();
    waiter.client.suspension = undefined;
    if (waiter.needsKey) this.needingKeys--;
    for (const name of waiter.names) this.waiters.delete(waiter.db, name, waiter);
  }

  giveUp(waiter: Waiter, error?: string): void {
    const { client, command } = waiter;
    const { stats, dispatcher } = this.engine;
    this.forget(waiter);
    stats.of(command.id).calls++;
    const reply = dispatcher.lateReply(client);
    if (error === undefined) reply.nullArray();
    else dispatcher.fail(command, reply, error);
    client.link.resume();
  }

  private retry(waiter: Waiter): void {
    const { client } = waiter;
    const { dispatcher, journal } = this.engine;
    client.suspension = undefined;
    this.retrying = waiter;
    dispatcher.run(client.context, waiter.command, waiter.args, dispatcher.lateReply(client));
    this.retrying = undefined;
    journal.commit();
    if (client.suspension) return;
    this.forget(waiter);
    client.link.resume();
  }
}
