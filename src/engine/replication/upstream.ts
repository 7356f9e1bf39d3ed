import { systemClock, type Timer } from '../../core/clock.ts';
import type { Engine } from '../engine.ts';
import { whileLoading, type Rule } from '../gate.ts';
import type { PrimaryLink } from './primary-link.ts';

/** The host is text. */
export interface Address {
  readonly host: string;
  readonly port: number;
}

/** Under the names that ROLE gives them. */
export type LinkState = 'connect' | 'connecting' | 'handshake' | 'sync' | 'connected';

const FIRST_RETRY_MS = 50;
const LONGEST_RETRY_MS = 1000;

/** For an engine that starts as a replica with no data, where to find no key would be a wrong answer. */
export const NO_DATA_YET = 'LOADING This replica has yet to get its first copy of the data';

/** This engine as a replica: it keeps a link to its primary, and decides what clients may do meanwhile. */
export class Upstream {
  readonly address: Address;
  state: LinkState = 'connect';
  link: PrimaryLink | undefined = undefined;
  isLoading = false;
  /** It has stopped following, and tries no more until it is told to. */
  isHalted = false;
  /** The error for reads while the data is unfit for them. It lasts until a sync succeeds. */
  fault: string | undefined;
  /** Why the link is down. */
  lastError: string | undefined = undefined;
  private readonly engine: Engine;
  private readonly releaseKeys: () => void;
  /** In real time. */
  private downAtMs: number | undefined = undefined;
  private retryMs = FIRST_RETRY_MS;
  private timer: Timer | undefined = undefined;
  private isClosed = false;

  constructor(engine: Engine, address: Address, fault: string | undefined) {
    this.engine = engine;
    this.address = address;
    this.fault = fault;
    this.releaseKeys = engine.keyspace.expiry.hold();
    engine.dispatcher.gate.set(this.rule, true);
    this.connect();
  }

  connected(): void {
    this.state = 'connected';
    this.isLoading = false;
    this.fault = this.lastError = undefined;
    this.retryMs = FIRST_RETRY_MS;
  }

  /** The link has failed, or could not be made. */
  retry(cause: string, isExpected = false): void {
    const { logger, replication } = this.engine;
    const reason = printable(cause);
    this.lose();
    if (replication.failover) return replication.failover.abort(reason);
    if (!isExpected && reason !== this.lastError)
      logger.warn(`Redstart: no link to the primary at ${this.name}: ${reason}`);
    this.lastError = reason;
    this.timer = systemClock.setTimer(this.retryMs, () => this.connect(), { background: true });
    this.retryMs = Math.min(this.retryMs * 2, LONGEST_RETRY_MS);
  }

  /** The data can no longer be kept the same as the primary's. */
  halt(cause: string): void {
    const { logger, replication, clients, dispatcher } = this.engine;
    const reason = printable(cause);
    const message = `This replica has stopped following ${this.name}: ${reason}. Send REPLICAOF to sync again`;
    this.lose();
    this.isHalted = true;
    this.lastError = reason;
    this.fault = `MASTERDOWN ${message}`;
    logger.error(`Redstart: ${message}`);
    replication.history.forget();
    replication.feeds.disconnectAll();
    for (const client of clients.values()) client.suspension?.interrupt?.(this.fault);
    dispatcher.settle();
  }

  info(): Record<string, string | number> {
    const { settings } = this.engine.config;
    const { offset } = this.engine.replication.history;
    const isUp = this.state === 'connected';
    const secondsSince = (ms?: number): number =>
      ms === undefined ? -1 : Math.floor((performance.now() - ms) / 1000);
    return {
      master_host: printable(this.address.host),
      master_port: this.address.port,
      master_link_status: isUp ? 'up' : 'down',
      master_last_io_seconds_ago: secondsSince(isUp ? this.link?.heardAtMs : undefined),
      master_sync_in_progress: this.state === 'sync' ? 1 : 0,
      slave_read_repl_offset: offset,
      slave_repl_offset: offset,
      ...(!isUp && { master_link_down_since_seconds: secondsSince(this.downAtMs) }),
      ...(this.lastError !== undefined && { master_link_error: this.lastError }),
      replica_halted: this.isHalted ? 1 : 0,
      // A Sentinel never promotes a replica with priority 0.
      slave_priority: this.fault ? 0 : settings['replica-priority'],
      slave_read_only: settings['replica-read-only'] ? 1 : 0,
      replica_announced: settings['replica-announced'] ? 1 : 0,
    };
  }

  close(): void {
    this.isClosed = true;
    this.timer?.cancel();
    this.link?.close();
    this.engine.dispatcher.gate.set(this.rule, false);
    this.releaseKeys();
  }

  get name(): string {
    return `${printable(this.address.host)}:${this.address.port}`;
  }

  /** Sockets and the RDB reader are loaded only by an engine that becomes a replica. */
  private connect(): void {
    this.state = 'connecting';
    import('./primary-link.ts')
      .then((module) => {
        if (!this.isClosed) this.link = new module.PrimaryLink(this.engine, this);
      })
      .catch((error: Error) => this.isClosed || this.retry(error.message));
  }

  private lose(): void {
    if (this.state === 'connected') this.downAtMs = performance.now();
    this.state = 'connect';
    this.link = undefined;
    this.isLoading = false;
  }

  private readonly rule: Rule = (command) => {
    const { settings } = this.engine.config;
    // A load can be undone, so a primary that hangs halfway does not keep this engine from leaving it.
    if (this.isLoading) return /^(replica|slave)of$/.test(command.name) ? undefined : whileLoading(command);
    if (command.isWrite && settings['replica-read-only'])
      return "READONLY You can't write against a read only replica.";
    if (this.state === 'connected' || command.has('stale')) return undefined;
    if (this.fault && (this.fault !== NO_DATA_YET || command.has('readonly'))) return this.fault;
    if (settings['replica-serve-stale-data']) return undefined;
    return "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.";
  };
}

/** What a peer sent must not add a line to INFO or to the log. */
function printable(text: string): string {
  return text.replace(/[^ -~]/g, '?');
}
