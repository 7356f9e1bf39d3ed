import { randomBytes } from 'node:crypto';
import { inspect } from 'node:util';
import type { Logger } from '../core/backend.ts';
import { systemClock, type Clock } from '../core/clock.ts';
import { RedstartError } from '../core/errors.ts';
import { Acl } from './acl/acl.ts';
import { Chores, type Chore } from './chores.ts';
import { Blocking } from './clients/blocking.ts';
import { Client, type Link } from './clients/client.ts';
import { publishKeyEvents } from './clients/notifications.ts';
import { Pause } from './clients/pause.ts';
import { PubSub } from './clients/pubsub.ts';
import { Tracking } from './clients/tracking.ts';
import { Watches } from './clients/watches.ts';
import { COMMANDS } from './commands/index.ts';
import type { CommandTable } from './commands/table.ts';
import { Config, type ConfigInput } from './config/config.ts';
import { badStatement } from './config/statements.ts';
import { Monitors } from './diagnostics/monitors.ts';
import { Timings } from './diagnostics/timings.ts';
import { Dispatcher } from './dispatcher.ts';
import { Journal } from './journal.ts';
import { Keyspace } from './keyspace/keyspace.ts';
import { Random } from './memory/random.ts';
import { Moment } from './moment.ts';
import { Persistence } from './persistence/persistence.ts';
import { Snapshots } from './persistence/snapshot/snapshots.ts';
import { Replication } from './replication/replication.ts';
import { Scripting } from './scripting/scripting.ts';
import { Stats } from './stats.ts';

export interface EngineOptions {
  config?: ConfigInput;
  clock?: Clock;
  logger?: Logger;
  /** Makes random commands and the order of keys repeatable. Never for untrusted clients. */
  seed?: number;
}

/** A Redis-compatible database. It knows nothing of sockets: a way in calls `connect`, then the dispatcher. */
export class Engine {
  readonly commands: CommandTable = COMMANDS;
  readonly runId: string = randomBytes(20).toString('hex');
  readonly stats = new Stats();
  readonly journal = new Journal();
  readonly pubsub = new PubSub();
  readonly tracking: Tracking = new Tracking(this);
  readonly monitors = new Monitors();
  readonly clients = new Map<number, Client>();
  readonly config: Config;
  readonly acl: Acl;
  readonly timings: Timings;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly random: Random;
  readonly moment: Moment;
  readonly chores: Chores;
  readonly keyspace: Keyspace;
  readonly snapshots: Snapshots;
  readonly watches: Watches;
  readonly blocking: Blocking;
  readonly pause: Pause;
  readonly dispatcher: Dispatcher;
  readonly scripting: Scripting;
  readonly persistence: Persistence;
  readonly replication: Replication;
  readonly startedAtMs: number;
  /** Set by a server, for SHUTDOWN, which calls it once the data is on disk. */
  onShutdown: (() => void) | undefined = undefined;
  private lastClientId = 0;

  constructor({ config, clock = systemClock, logger = console, seed }: EngineOptions = {}) {
    this.config = new Config(config);
    this.clock = clock;
    this.logger = logger;
    this.startedAtMs = clock.nowMs();
    this.random = new Random(seed);
    this.moment = new Moment(clock);
    this.acl = new Acl(this);
    this.timings = new Timings(this.config);
    this.stats.sampleRates(this.startedAtMs);
    this.dispatcher = new Dispatcher(this);
    this.chores = new Chores(clock, (chore) => this.runChore(chore));
    const { moment, random, chores, journal, stats } = this;
    this.keyspace = new Keyspace({
      settings: this.config.settings,
      clock,
      moment,
      random,
      chores,
      journal,
      stats,
    });
    this.snapshots = new Snapshots(this.keyspace, chores);
    this.watches = new Watches(this.keyspace);
    this.blocking = new Blocking(this);
    this.pause = new Pause(this);
    this.scripting = new Scripting(this.config.settings, logger);
    this.persistence = new Persistence(this);
    this.replication = new Replication(this);
    this.config.follow('maxmemory-policy', () => this.keyspace.eviction.adoptPolicy());
    this.config.follow('maxmemory', () => this.keyspace.eviction.adoptLimit());
    publishKeyEvents(this.config, this.keyspace, this.pubsub);
  }

  /** Applies the `user` directives. */
  defineUsers(): void {
    for (const statement of this.config.users.values()) {
      try {
        this.acl.define(statement.words);
      } catch (error) {
        throw error instanceof RedstartError ? badStatement(statement, error.message) : error;
      }
    }
  }

  /** A trusted client, such as one in this process, needs no password and has every right. */
  connect(link: Link, { isTrusted = false } = {}): Client {
    const client = new Client(this, link, ++this.lastClientId, isTrusted);
    this.clients.set(client.id, client);
    return client;
  }

  disconnect(client: Client): void {
    if (!this.clients.delete(client.id)) return;
    client.suspension?.cancel();
    client.suspension = undefined;
    this.withdraw(client);
  }

  /** Ends all that a client has asked to be told of. */
  withdraw(client: Client): void {
    this.watches.unwatchAll(client);
    this.pubsub.unsubscribeAll(client);
    this.tracking.disable(client);
    this.monitors.set(client, false);
  }

  /** Puts the data on disk, gives up the folder and closes. It closes even if it rejects. */
  async stop(): Promise<void> {
    const { persistence } = this;
    if (!persistence.storage) return this.close();
    this.dismissAll();
    try {
      await persistence.finish();
    } finally {
      await persistence.storage.close();
      this.free();
    }
  }

  /** Disconnects every client, and frees the data. An engine that has a folder needs `stop`. */
  close(): void {
    this.dismissAll();
    this.free();
  }

  private dismissAll(): void {
    for (const client of this.clients.values()) client.link.close();
    this.replication.close();
  }

  private free(): void {
    this.pause.close();
    this.keyspace.close();
    this.chores.close();
    this.moment.close();
  }

  /** A timer has no caller to throw to, so a chore that fails is logged and dropped. */
  private runChore(chore: Chore): boolean {
    let isDone = true;
    try {
      isDone = chore();
    } catch (error) {
      this.logger.error(`Redstart: internal error in background work: ${inspect(error)}`);
    }
    this.dispatcher.settle();
    if (isDone) this.keyspace.compaction.startIfWorthwhile();
    return isDone;
  }
}
