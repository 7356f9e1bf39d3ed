import type { Slice } from '../../bytes/slice.ts';
import type { Protocol, Reply } from '../../resp/reply.ts';
import type { User } from '../acl/user.ts';
import type { Command } from '../commands/table.ts';
import { Context } from '../context.ts';
import type { Engine } from '../engine.ts';
import type { Feed } from '../replication/feed.ts';
import type { Subscriptions } from './pubsub.ts';
import type { Tracker } from './tracking.ts';
import type { Transaction } from './transaction.ts';
import type { WatchedKey } from './watches.ts';

/** What a way in, a socket or an in-process caller, gives the engine for each client. */
export interface Link {
  /** `host:port` of each end, or '' in process. */
  readonly address: string;
  readonly localAddress: string;
  /** The bytes that wait to be parsed, and to be sent. */
  readonly inputBytes: number;
  readonly outputBytes: number;
  /** Where to answer the command that suspended the client. `resume` follows. */
  lateReply(): Reply;
  /** The client may run commands again, once the engine has returned. */
  resume(): void;
  /** Sends a message that answers no command. It must not land inside a reply that is being written. */
  push(write: (reply: Reply) => void): void;
  /** Sends what is written, takes no more commands, and calls `Engine.disconnect`. */
  close(): void;
  /** Only a socket has these, and a replica needs them. The bytes go out as they are, when a reply would. */
  sendBytes?(bytes: Slice): void;
  /** Drops the connection and its output, and logs the reason, which completes "a client which …". */
  cutOff?(reason: string): void;
}

/** Why a client's command has no answer yet. */
export interface Suspension {
  /** Ends the wait with no answer, because the client has gone. */
  cancel(): void;
  /** Ends the wait as its timeout would, or with an error. Absent if CLIENT UNBLOCK cannot end it. */
  interrupt?(error?: string): void;
}

/** `master` and `aof` repeat what was done elsewhere or earlier, and a `slave` is sent what is done here. */
export type ClientKind = 'normal' | 'slave' | 'master' | 'aof';

/** One connection's state. Strings are text. */
export class Client {
  readonly id: number;
  readonly link: Link;
  readonly context: Context;
  readonly connectedAtMs: number;
  /** Kept up to date by the link, which knows when bytes arrive. */
  activeAtMs: number;
  kind: ClientKind = 'normal';
  name = '';
  libraryName = '';
  libraryVersion = '';
  protocol: Protocol = 2;
  /** It is in this process, so it needs no password and has every right. */
  readonly isTrusted: boolean;
  user: User;
  isAuthenticated: boolean;
  /** CLIENT REPLY: `skip-next` becomes `skip` for one command. */
  replyMode: 'on' | 'off' | 'skip-next' | 'skip' = 'on';
  touchesKeys = true;
  isEvictable = true;
  lastCommand: Command | undefined = undefined;
  transaction: Transaction | undefined = undefined;
  watched: WatchedKey[] = [];
  /** A watched key has changed. */
  isWatchBroken = false;
  subscriptions: Subscriptions | undefined = undefined;
  tracker: Tracker | undefined = undefined;
  isMonitor = false;
  feed: Feed | undefined = undefined;
  suspension: Suspension | undefined = undefined;

  constructor(engine: Engine, link: Link, id: number, isTrusted: boolean) {
    this.id = id;
    this.link = link;
    this.context = new Context(engine, this, engine.keyspace.databases[0]);
    this.connectedAtMs = this.activeAtMs = engine.clock.nowMs();
    this.isTrusted = isTrusted;
    this.user = isTrusted ? engine.acl.host : engine.acl.defaultUser;
    this.isAuthenticated = isTrusted || engine.acl.isOpen;
  }
}
