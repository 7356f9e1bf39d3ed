import { EMPTY_SLICE, type Slice } from '../../bytes/slice.ts';
import type { Clock } from '../../core/clock.ts';
import type { Chores } from '../chores.ts';
import type { Settings } from '../config/directives.ts';
import type { Journal } from '../journal.ts';
import { Arena, type Ref } from '../memory/arena.ts';
import type { Random } from '../memory/random.ts';
import type { Moment } from '../moment.ts';
import type { Stats } from '../stats.ts';
import { Access } from './access.ts';
import { Boxes } from './boxes.ts';
import { Compaction } from './compaction.ts';
import { Database } from './database.ts';
import { Entry } from './entry.ts';
import type { KeyEvent, KeyObserver } from './events.ts';
import { Eviction } from './eviction.ts';
import { Expiry } from './expiry.ts';
import type { Value } from './value.ts';

/** The index of a database that no client sees. */
export const UNNUMBERED = -1;

export interface KeyspaceServices {
  readonly settings: Settings;
  readonly clock: Clock;
  readonly moment: Moment;
  readonly random: Random;
  readonly chores: Chores;
  readonly journal: Journal;
  readonly stats: Stats;
}

/** All the data: the databases, the memory under them, and who is told when a key changes. */
export class Keyspace {
  arena = new Arena();
  readonly settings: Settings;
  readonly moment: Moment;
  readonly random: Random;
  readonly stats: Stats;
  readonly boxes: Boxes;
  readonly access: Access;
  readonly expiry: Expiry;
  readonly eviction: Eviction;
  readonly compaction: Compaction;
  readonly databases: readonly Database[];
  /** Where a command builds a value before it has a name. No client sees it, and it is emptied afterwards. */
  readonly drafts: Database;
  /** False while a client that asked not to disturb eviction runs. */
  recordsAccess = true;
  /** While true, the engine removes no key on its own account, except an overdue one that is looked up. */
  isFrozen = false;
  /** The collection that the running command has just created, and which must not be left empty. */
  newborn: Value | undefined = undefined;
  /** How many commands have changed data. */
  changes = 0;
  /** The snapshot that is being taken. While there is one, the arena cannot be dropped. */
  snapshot: { abandon(): void } | undefined = undefined;
  private peakBytes = 0;
  private observers: readonly KeyObserver[] = [];
  private readonly journal: Journal;

  constructor({ settings, clock, moment, random, chores, journal, stats }: KeyspaceServices) {
    this.settings = settings;
    this.moment = moment;
    this.random = random;
    this.stats = stats;
    this.journal = journal;
    this.boxes = new Boxes(chores);
    this.access = new Access(settings, moment, random);
    this.expiry = new Expiry(this, clock, chores);
    this.eviction = new Eviction(this, chores);
    this.compaction = new Compaction(this, clock, chores);
    this.databases = Array.from({ length: settings.databases }, (_, index) => new Database(this, index));
    this.drafts = new Database(this, UNNUMBERED);
  }

  /** The bytes that the data takes. */
  get usedBytes(): number {
    return this.arena.usedBytes + this.arena.sideBytes + this.boxes.overheadBytes;
  }

  /** The most that the data has been seen to take. */
  notePeak(): number {
    return (this.peakBytes = Math.max(this.peakBytes, this.usedBytes));
  }

  /** Called every few hundred commands. */
  keepUp(): void {
    this.notePeak();
    this.expiry.keepUp();
    this.compaction.startIfWorthwhile();
  }

  setObserver(observer: KeyObserver, isWanted: boolean): void {
    if (this.observers.includes(observer) === isWanted) return;
    this.observers = isWanted
      ? [...this.observers, observer]
      : this.observers.filter((one) => one !== observer);
  }

  report(db: Database, key: Slice, event: KeyEvent): void {
    if (this.observers.length === 0 || db.index === UNNUMBERED) return;
    const name = key.text();
    for (const observer of this.observers) observer.keyEvent(db, name, event);
  }

  /** Removes a key on the engine's own account, which no command will repeat. */
  drop(entry: Entry, event: 'expired' | 'evicted'): void {
    entry.db.keeper?.beforeChange(entry);
    entry.remove();
    this.report(entry.db, entry.key, event);
    this.journal.append(entry.db.index, ['DEL', entry.key]);
  }

  freeze(isFrozen: boolean): void {
    this.isFrozen = isFrozen;
    if (!isFrozen) this.expiry.resume();
  }

  swap(first: Database, second: Database): void {
    if (first === second) return;
    for (const observer of this.observers) {
      observer.databaseReplaced?.(first, second);
      observer.databaseReplaced?.(second, first);
    }
    first.swapWith(second);
  }

  /** Empties databases at once. Their memory is freed in the background, or all together if no key is left. */
  flush(databases: readonly Database[]): void {
    for (const db of databases)
      for (const observer of this.observers) observer.databaseReplaced?.(db, undefined);
    const leavesNothing = this.databases.every((db) => db.size === 0 || databases.includes(db));
    if (leavesNothing && !this.snapshot) this.startOver();
    else for (const old of this.takeContents(databases)) this.discard(old);
  }

  /** Frees a database that is none of `databases`, with all that it holds. */
  release(db: Database): void {
    db.deadlines.release();
    const releaseBox = (ref: Ref): void => new Entry(db, db.table.nameOf(ref), 0, ref).releaseBox();
    this.boxes.discard({ releaseSome: () => db.table.releaseSome(releaseBox) });
  }

  /** The same for one that a snapshot may still be saving. */
  discard(db: Database): void {
    if (db.keeper) db.keeper.inherit(() => this.release(db));
    else this.release(db);
  }

  /** Clears away what a command left half made. It allocates nothing, since memory may just have been refused. */
  tidy(hasFailed: boolean): void {
    if (hasFailed && this.newborn?.entry.exists && this.newborn.isSpent()) this.newborn.entry.remove();
    this.newborn = undefined;
    if (this.drafts.size > 0) this.drafts.stored(EMPTY_SLICE).remove();
  }

  close(): void {
    this.expiry.close();
    this.compaction.close();
    this.snapshot?.abandon();
    this.startOver();
  }

  private startOver(): void {
    const { arena } = this;
    this.arena = new Arena();
    try {
      this.takeContents([...this.databases, this.drafts]);
    } catch (error) {
      this.arena = arena;
      throw error;
    }
    this.boxes.forgetAll();
    this.newborn = undefined;
  }

  /** Empties them all, or none if memory is refused, and returns databases with what they held. */
  private takeContents(databases: readonly Database[]): Database[] {
    const others: Database[] = [];
    try {
      for (const db of databases) others.push(new Database(this, db.index));
    } catch (error) {
      for (const other of others) this.release(other);
      throw error;
    }
    others.forEach((other, index) => other.swapWith(databases[index]));
    return others;
  }
}
