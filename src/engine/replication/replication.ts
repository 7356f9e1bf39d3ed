import type { Engine } from '../engine.ts';
import type { Rule } from '../gate.ts';
import type { Failover } from './failover.ts';
import type { Feed } from './feed.ts';
import { Feeds } from './feeds.ts';
import { History, randomId } from './history.ts';
import { NO_DATA_YET, Upstream, type Address } from './upstream.ts';
import { Waits } from './waits.ts';

const DEMOTED =
  'UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)';

/** The engine as a primary and as a replica. The `replicaof` setting says which it is. */
export class Replication {
  readonly history: History;
  readonly feeds: Feeds;
  readonly waits: Waits;
  /** Present on a replica. */
  upstream: Upstream | undefined = undefined;
  failover: Failover | undefined = undefined;
  /** Whether a server takes connections for this engine. */
  isServed = false;
  private readonly engine: Engine;

  constructor(engine: Engine) {
    this.engine = engine;
    this.history = new History(engine.config.settings);
    this.feeds = new Feeds(engine, this.history);
    this.waits = new Waits(engine);
  }

  /** The port that a primary lists this replica under, and where Sentinels look for it. */
  get announcedPort(): number {
    const { settings } = this.engine.config;
    const port = (settings['tls-replication'] && settings['tls-port']) || settings.port;
    return settings['replica-announce-port'] || (this.isServed ? port : 0);
  }

  /** Called once the data is loaded and the server, if there is one, is listening. */
  start(): void {
    const { config, keyspace, persistence } = this.engine;
    const { replicaof } = config.settings;
    persistence.onSynced = () => {
      this.waits.review();
      this.upstream?.link?.acknowledge();
    };
    if (replicaof) {
      const isEmpty = keyspace.databases.every((db) => db.size === 0);
      this.upstream = new Upstream(this.engine, replicaof, isEmpty ? NO_DATA_YET : undefined);
    }
    for (const name of ['min-replicas-to-write', 'min-replicas-max-lag', 'replica-read-only'] as const) {
      config.follow(name, () => this.adoptSettings());
    }
  }

  /** Follows a primary, or with none becomes one. The data stays until a full sync replaces it. */
  setPrimary(address: Address | undefined): void {
    const { engine, history, feeds, upstream: former } = this;
    if (!address && !former) return;
    // In a transaction, the writes before this command belong to the old role.
    engine.journal.commit();
    engine.config.update(new Map([['replicaof', address]]));
    former?.close();
    this.upstream = address && new Upstream(engine, address, former?.fault);
    if (!address && history.isRecording) history.branch(randomId());
    if (!address) feeds.disconnectAll();
    feeds.followJournal(!address && history.isRecording);
    if (!former) for (const client of engine.clients.values()) client.suspension?.interrupt?.(DEMOTED);
    this.adoptSettings();
  }

  /** A replica has said how far it has come. */
  acknowledged(feed: Feed, offset: number, syncedOffset: number): void {
    feed.acknowledge(offset, syncedOffset);
    this.waits.review();
    this.failover?.consider(feed);
  }

  info(): Record<string, string | number> {
    const { upstream, feeds } = this;
    const lines = feeds.all.map(({ host, port, state, ackedOffset, lagSeconds }, index) => [
      `slave${index}`,
      `ip=${host},port=${port},state=${state},offset=${Math.max(ackedOffset, 0)},lag=${state === 'online' ? lagSeconds : 0}`,
    ]);
    return {
      role: upstream ? 'slave' : 'master',
      ...upstream?.info(),
      connected_slaves: feeds.all.length,
      ...(this.needsReplicas && { min_slaves_good_slaves: feeds.count(this.isGood) }),
      ...Object.fromEntries(lines),
      master_failover_state: this.failover?.state ?? 'no-failover',
      ...this.history.info(),
    };
  }

  close(): void {
    this.failover?.end();
    this.upstream?.close();
    this.feeds.close();
  }

  private get needsReplicas(): boolean {
    const { settings } = this.engine.config;
    return settings['min-replicas-to-write'] > 0 && settings['min-replicas-max-lag'] > 0;
  }

  private adoptSettings(): void {
    const { config, dispatcher, keyspace } = this.engine;
    dispatcher.gate.set(this.withEnoughReplicas, this.needsReplicas && !this.upstream);
    keyspace.expiry.yieldsToWrites = !this.upstream || !config.settings['replica-read-only'];
  }

  private readonly isGood = (feed: Feed): boolean =>
    feed.lagSeconds <= this.engine.config.settings['min-replicas-max-lag'];

  /** Once a transaction or a script has written, to stop it would leave its work half done. */
  private readonly withEnoughReplicas: Rule = (command) => {
    const { config, journal } = this.engine;
    if (!command.isWrite || journal.hasPendingChanges) return undefined;
    const hasEnough = this.feeds.count(this.isGood) >= config.settings['min-replicas-to-write'];
    return hasEnough ? undefined : 'NOREPLICAS Not enough good replicas to write.';
  };
}
