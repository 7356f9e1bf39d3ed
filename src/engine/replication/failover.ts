import type { Timer } from '../../core/clock.ts';
import type { Engine } from '../engine.ts';
import type { Feed } from './feed.ts';
import type { Address } from './upstream.ts';

export interface FailoverPlan {
  /** Without one, the first replica to catch up takes over. */
  readonly target: Address | undefined;
  /** 0 waits for ever. */
  readonly timeoutMs: number;
  /** Whether the target takes over at the timeout even though it is behind. */
  readonly isForced: boolean;
}

export function isAt(feed: Feed, { host, port }: Address): boolean {
  return feed.port === port && feed.host.toLowerCase() === host.toLowerCase();
}

/**
 * FAILOVER: holds writes back until a replica has them all, and then follows that replica. The request to sync
 * tells it to take over. If it does not, this engine is the primary again.
 */
export class Failover {
  state: 'waiting-for-sync' | 'failover-in-progress' = 'waiting-for-sync';
  private readonly engine: Engine;
  private readonly plan: FailoverPlan;
  private readonly releases: readonly (() => void)[];
  private readonly timer: Timer | undefined;

  constructor(engine: Engine, plan: FailoverPlan) {
    this.engine = engine;
    this.plan = plan;
    this.releases = [engine.pause.holdWrites(), engine.keyspace.expiry.hold()];
    const onTimeout = (): void => {
      if (plan.isForced) this.handOver(plan.target!);
      else this.abort('no replica caught up in time');
    };
    this.timer =
      plan.timeoutMs > 0 ? engine.clock.setTimer(plan.timeoutMs, onTimeout, { background: true }) : undefined;
  }

  /** Called when a replica has said how far it has come. */
  consider(feed: Feed): void {
    const { target } = this.plan;
    if (this.state !== 'waiting-for-sync' || feed.ackedOffset < this.engine.replication.history.offset)
      return;
    if (target ? isAt(feed, target) : feed.port !== 0) this.handOver({ host: feed.host, port: feed.port });
  }

  abort(reason: string): void {
    const { logger, replication } = this.engine;
    logger.warn(`Redstart: the failover was given up: ${reason}`);
    if (this.state === 'failover-in-progress') replication.setPrimary(undefined);
    this.end();
  }

  end(): void {
    this.timer?.cancel();
    this.engine.replication.failover = undefined;
    for (const release of this.releases) release();
  }

  private handOver(address: Address): void {
    this.timer?.cancel();
    this.state = 'failover-in-progress';
    this.engine.replication.setPrimary(address);
  }
}
