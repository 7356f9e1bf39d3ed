import type { Database } from '../keyspace/database.ts';
import type { KeyObserver } from '../keyspace/events.ts';
import type { Keyspace } from '../keyspace/keyspace.ts';
import { MultiMap } from './multi-map.ts';

/** Who cares about which keys. Its observer follows the keyspace only while somebody does. */
export class KeyInterest<Member> {
  private readonly keyspace: Keyspace;
  private readonly observer: KeyObserver;
  private readonly byDatabase: (MultiMap<Member> | undefined)[] = [];

  constructor(keyspace: Keyspace, observer: KeyObserver) {
    this.keyspace = keyspace;
    this.observer = observer;
  }

  get keyCount(): number {
    return this.byDatabase.reduce((count, keys) => count + (keys?.size ?? 0), 0);
  }

  get(db: Database, name: string): ReadonlySet<Member> | undefined {
    return this.byDatabase[db.index]?.get(name);
  }

  entries(db: Database): Iterable<[string, ReadonlySet<Member>]> {
    return this.byDatabase[db.index]?.entries() ?? [];
  }

  add(db: Database, name: string, member: Member): void {
    (this.byDatabase[db.index] ??= new MultiMap()).add(name, member);
    this.keyspace.setObserver(this.observer, true);
  }

  delete(db: Database, name: string, member: Member): void {
    this.byDatabase[db.index]?.delete(name, member);
    if (this.keyCount === 0) this.keyspace.setObserver(this.observer, false);
  }
}
