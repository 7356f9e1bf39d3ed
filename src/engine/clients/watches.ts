import { Slice } from '../../bytes/slice.ts';
import type { Database } from '../keyspace/database.ts';
import { changesValue, type KeyEvent, type KeyObserver } from '../keyspace/events.ts';
import type { Keyspace } from '../keyspace/keyspace.ts';
import type { Client } from './client.ts';
import { KeyInterest } from './key-interest.ts';

export interface WatchedKey {
  readonly db: Database;
  readonly name: string;
  readonly existed: boolean;
}

/** WATCH: marks a client when one of its keys changes. */
export class Watches implements KeyObserver {
  private readonly watchers: KeyInterest<Client>;

  constructor(keyspace: Keyspace) {
    this.watchers = new KeyInterest(keyspace, this);
  }

  watch(client: Client, db: Database, key: Slice): void {
    const name = key.text();
    if (this.watchers.get(db, name)?.has(client)) return;
    // A key whose time has already passed goes now, so that its going is no change.
    const existed = db.locate(key).exists;
    this.watchers.add(db, name, client);
    client.watched.push({ db, name, existed });
  }

  /** Whether all of a client's keys are as they were. One that has run out of time meanwhile is not. */
  areIntact(client: Client): boolean {
    for (const { db, name, existed } of client.watched) {
      // On a replica such a key is only hidden, and no event says so.
      if (!db.locate(Slice.fromText(name)).exists && existed) return false;
    }
    return !client.isWatchBroken;
  }

  unwatchAll(client: Client): void {
    for (const { db, name } of client.watched) this.watchers.delete(db, name, client);
    client.watched = [];
    client.isWatchBroken = false;
  }

  keyEvent(db: Database, name: string, event: KeyEvent): void {
    const clients = this.watchers.get(db, name);
    if (clients && changesValue(event)) for (const client of clients) client.isWatchBroken = true;
  }

  databaseReplaced(db: Database, successor: Database | undefined): void {
    for (const [name] of this.watchers.entries(db)) {
      const key = Slice.fromText(name);
      const incoming = successor?.stored(key);
      if (db.stored(key).exists || (incoming?.exists && !db.isOverdue(incoming.ref)))
        this.keyEvent(db, name, 'del');
    }
  }
}
