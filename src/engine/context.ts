import type { Int64 } from '../bytes/integer.ts';
import { EMPTY_SLICE, type Slice } from '../bytes/slice.ts';
import type { Client } from './clients/client.ts';
import type { Engine } from './engine.ts';
import type { Word } from './journal.ts';
import type { Database } from './keyspace/database.ts';
import type { Entry } from './keyspace/entry.ts';
import type { KeyEvent } from './keyspace/events.ts';
import type { Value, ValueType } from './keyspace/value.ts';

/** What a command runs in. A client has one, and a script has its own, so that its SELECT stays inside it. */
export class Context {
  readonly engine: Engine;
  readonly client: Client;
  db: Database;
  /** False inside a transaction or a script, where a blocking command gives up at once. */
  mayBlock = true;
  /** Whether the running command has changed data, and whether it has put itself in the journal. */
  hasChanged = false;
  hasPropagated = false;

  constructor(engine: Engine, client: Client, db: Database) {
    this.engine = engine;
    this.client = client;
    this.db = db;
  }

  get nowMs(): number {
    return this.engine.moment.nowMs;
  }

  /**
   * Reports a change to a value, once it is complete. WATCH, notifications, blocked clients and the journal
   * all follow from this call, and a collection that it leaves empty is removed.
   */
  changed(value: Value, event: KeyEvent): void {
    this.changedKey(value.entry, event);
    if (value.isSpent()) this.remove(value.entry);
  }

  /** The same for a change that concerns the key whatever its type, such as its deadline or its name. */
  changedKey(entry: Entry, event: KeyEvent): void {
    this.hasChanged = true;
    this.engine.keyspace.report(entry.db, entry.key, event);
  }

  /** For a change that is to no one key, such as FLUSHALL. */
  changedData(): void {
    this.hasChanged = true;
  }

  remove(entry: Entry): void {
    entry.remove();
    this.changedKey(entry, 'del');
  }

  /** Whether a key that is given this deadline goes at once. In a replay, a later command decides that. */
  hasPassed(deadlineMs: Int64): boolean {
    return deadlineMs <= this.nowMs && !this.engine.keyspace.expiry.isReplaying;
  }

  /** Gives a key a deadline, or removes the key if that has passed. It puts itself in the journal. */
  expireAt(entry: Entry, deadlineMs: Int64): void {
    if (this.hasPassed(deadlineMs)) {
      this.remove(entry);
      this.propagateAs('DEL', entry.key);
    } else {
      entry.setDeadline(deadlineMs);
      this.changedKey(entry, 'expire');
      this.propagateAs('PEXPIREAT', entry.key, deadlineMs);
    }
  }

  /** An empty value with no name, in which to build a result while its sources stay untouched. One at a time. */
  draft<Handle extends Value>(type: ValueType<Handle>): Handle {
    const { drafts } = this.engine.keyspace;
    return drafts.create(drafts.locate(EMPTY_SLICE), type);
  }

  /** Puts a draft in the place of whatever `key` held. An empty one deletes the key. */
  store(key: Slice, draft: Value, event: KeyEvent, deadline?: Int64): void {
    const entry = this.db.claim(key);
    if (!draft.isSpent()) {
      entry.takeValue(draft.entry, deadline);
      this.changedKey(entry, event);
    } else if (entry.exists) this.remove(entry);
    draft.entry.remove();
  }

  /**
   * Journals these words in place of the command as it came, for one that would not give the same result
   * again. It may be called several times.
   */
  propagateAs(...words: Word[]): void {
    this.propagateAll(words);
  }

  /** `propagateAs` for a command whose length the client chooses. */
  propagateAll(words: readonly Word[]): void {
    this.hasPropagated = true;
    this.engine.journal.append(this.db.index, words);
  }
}
