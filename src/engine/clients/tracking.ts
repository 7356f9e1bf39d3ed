/**
 * CLIENT TRACKING: tells clients that keep copies of values when those go stale. As in Redis, a key is
 * tracked by its name alone, whatever its database.
 */
import type { Reply } from '../../resp/reply.ts';
import type { Args } from '../commands/command.ts';
import type { Command } from '../commands/table.ts';
import type { Context } from '../context.ts';
import type { Engine } from '../engine.ts';
import type { Database } from '../keyspace/database.ts';
import { changesValue, type KeyEvent, type KeyObserver } from '../keyspace/events.ts';
import type { Client } from './client.ts';
import { MultiMap } from './multi-map.ts';
import { ReaderTable } from './reader-table.ts';

const CHANNEL = '__redis__:invalidate';
/** The table is on the host's heap, so it has a bound whatever `tracking-table-max-keys` is. */
const MOST_TABLE_BYTES = 256 * 2 ** 20;
/** Finding a `Map`'s oldest key means passing every deleted one, so a full table drops this share to spare. */
const SPARE_SHARE = 1 / 256;
/** How many keys over the limit one step drops, besides as many as its command added. */
const KEYS_DROPPED_AT_ONCE = 4096;

export interface TrackingOptions {
  /** `optin` and `optout` go by CLIENT CACHING, and `bcast` by prefixes and not by what was read. */
  readonly mode: 'default' | 'optin' | 'optout' | 'bcast';
  readonly prefixes: ReadonlySet<string>;
  /** The client that gets the messages, or 0. */
  readonly redirectId: number;
  readonly skipsOwnChanges: boolean;
}

export interface Tracker extends TrackingOptions {
  /** CLIENT CACHING has turned the mode's rule around for the next command. */
  isExcepted: boolean;
  isRedirectBroken: boolean;
}

/** A key's name, and the client that changed it, unless it expired or was evicted. */
type Change = [name: string, author: Client | undefined];

/** Null stands for every key. */
function invalidation(names: readonly string[] | null): (reply: Reply) => void {
  return (reply) => {
    reply.push(reply.protocol === 3 ? 2 : 3);
    for (const word of reply.protocol === 3 ? ['invalidate'] : ['message', CHANNEL]) reply.text(word);
    if (names) reply.texts(names);
    else reply.null();
  };
}

/** CLIENT CACHING holds for one command, transaction or script, and other CLIENT commands do not count. */
export function endException({ tracker, transaction }: Client, command: Command | undefined): void {
  if (tracker && !transaction && !/^client\b/.test(command?.name ?? '')) tracker.isExcepted = false;
}

export class Tracking implements KeyObserver {
  /** Whether any client tracks. The dispatcher calls nothing here otherwise. */
  isActive = false;
  readonly clients = new Set<Client>();
  readonly readers = new ReaderTable();
  readonly listenersByPrefix = new MultiMap<Client>();
  private readonly engine: Engine;
  /** What the running command has changed. It is announced once the command has answered. */
  private events: [name: string, event: KeyEvent][] = [];
  /** Changes by prefix, which go out together when a command, transaction or script ends. */
  private readonly broadcasts = new Map<string, Map<string, Client | undefined>>();
  private hasLostDatabase = false;
  private keysAdded = 0;

  constructor(engine: Engine) {
    this.engine = engine;
  }

  enable(client: Client, options: TrackingOptions): void {
    const prefixes = new Set([...(client.tracker?.prefixes ?? []), ...options.prefixes]);
    client.tracker = { ...options, prefixes, isExcepted: false, isRedirectBroken: false };
    for (const prefix of options.prefixes) this.listenersByPrefix.add(prefix, client);
    this.clients.add(client);
    this.setActive(true);
  }

  disable(client: Client): void {
    if (!client.tracker) return;
    for (const prefix of client.tracker.prefixes) this.listenersByPrefix.delete(prefix, client);
    client.tracker = undefined;
    this.clients.delete(client);
    if (this.clients.size > 0) return;
    this.setActive(false);
    this.readers.clear();
    this.broadcasts.clear();
    this.events = [];
    this.hasLostDatabase = false;
  }

  keyEvent(_db: Database, name: string, event: KeyEvent): void {
    if (changesValue(event) && (this.listenersByPrefix.size > 0 || this.readers.has(name)))
      this.events.push([name, event]);
  }

  databaseReplaced(): void {
    this.hasLostDatabase = true;
  }

  /** Announces what a command changed, and then remembers what it read. */
  afterCommand(ctx: Context, command: Command, args: Args): void {
    const { client } = ctx;
    this.announce(client);
    const { tracker } = client;
    if (!tracker || tracker.mode === 'bcast') return;
    // A script's keys are tracked as its own commands read them.
    const isRead = command.has('readonly') && command.group !== 'scripting';
    if (isRead && (tracker.mode === 'optin') === tracker.isExcepted) {
      for (const [index] of command.keysIn(args) ?? []) {
        this.readers.add(args[index].text(), client.id);
        this.keysAdded++;
      }
    }
    if (tracker.isExcepted && ctx.mayBlock) endException(client, command);
  }

  /** Keys evicted to make room for a client's command are announced to it ahead of the answer. */
  afterEviction(client: Client, sink: Reply): void {
    this.announce(undefined, (target, write) => {
      if (target !== client || client.isTrusted) return target.link.push(write);
      sink.protocol = client.protocol;
      write(sink);
    });
    // The command may yet be refused, and then nothing settles.
    if (this.broadcasts.size > 0) this.broadcast();
  }

  /** Ends a command, a transaction, a script or a step of background work. */
  settle(): void {
    this.announce(undefined);
    if (this.broadcasts.size > 0) this.broadcast();
    if (this.isFull(0)) this.dropExcess();
    this.keysAdded = 0;
  }

  private isFull(spareShare: number): boolean {
    const { keyCount, byteSize } = this.readers;
    const keyLimit = this.engine.config.settings['tracking-table-max-keys'];
    if (byteSize > MOST_TABLE_BYTES * (1 - spareShare)) return true;
    return keyLimit > 0 && keyCount > Math.ceil(keyLimit * (1 - spareShare));
  }

  /** As a chore it need do nothing, since every step of a chore settles. */
  private readonly isWithinLimit = (): boolean => !this.isFull(0);

  private setActive(isActive: boolean): void {
    this.isActive = isActive;
    this.engine.keyspace.setObserver(this, isActive);
  }

  private announce(client: Client | undefined, deliver = push): void {
    if (this.hasLostDatabase) {
      this.hasLostDatabase = false;
      this.readers.clear();
      for (const one of this.clients) this.send(one, null, deliver);
    }
    if (this.events.length === 0) return;
    for (const [name, event] of this.events.splice(0)) {
      const author = event === 'expired' || event === 'evicted' ? undefined : client;
      this.invalidate([name, author], deliver);
      for (const [prefix] of this.listenersByPrefix.entries()) {
        if (name.startsWith(prefix)) this.noteForBroadcast(prefix, [name, author]);
      }
    }
  }

  private invalidate([name, author]: Change, deliver: typeof push): void {
    for (const id of this.readers.take(name)) {
      const reader = this.engine.clients.get(id);
      if (!reader?.tracker || reader.tracker.mode === 'bcast') continue;
      if (reader !== author || !reader.tracker.skipsOwnChanges) this.send(reader, [name], deliver);
    }
  }

  private noteForBroadcast(prefix: string, [name, author]: Change): void {
    if (!this.broadcasts.has(prefix)) this.broadcasts.set(prefix, new Map());
    const authors = this.broadcasts.get(prefix)!;
    // A key that two have changed is news to both.
    authors.set(name, authors.has(name) && authors.get(name) !== author ? undefined : author);
  }

  private broadcast(): void {
    for (const prefix of [...this.broadcasts.keys()].toSorted()) {
      const authors = this.broadcasts.get(prefix) ?? new Map<string, Client>();
      const names = [...authors.keys()].toSorted();
      for (const client of this.listenersByPrefix.get(prefix) ?? []) {
        const news = client.tracker?.skipsOwnChanges
          ? names.filter((one) => authors.get(one) !== client)
          : names;
        if (news.length > 0) this.send(client, news, push);
      }
    }
    this.broadcasts.clear();
  }

  private dropExcess(): void {
    let allowance = KEYS_DROPPED_AT_ONCE + this.keysAdded;
    for (const name of this.readers.names()) {
      if (allowance-- === 0 || !this.isFull(SPARE_SHARE)) break;
      this.invalidate([name, undefined], push);
    }
    if (this.isFull(0)) this.engine.chores.start(this.isWithinLimit);
  }

  private send(client: Client, names: readonly string[] | null, deliver: typeof push): void {
    const { tracker } = client;
    if (!tracker) return;
    const { redirectId } = tracker;
    const target = redirectId === 0 ? client : this.engine.clients.get(redirectId);
    if (target) {
      if (target.protocol === 3 || (redirectId !== 0 && target.subscriptions))
        deliver(target, invalidation(names));
      return;
    }
    tracker.isRedirectBroken = true;
    if (client.protocol === 2) return;
    deliver(client, (reply) => {
      reply.push(2);
      reply.text('tracking-redir-broken');
      reply.integer(redirectId);
    });
  }
}

function push(target: Client, write: (reply: Reply) => void): void {
  target.link.push(write);
}
