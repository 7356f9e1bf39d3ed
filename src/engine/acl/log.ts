import type { Client } from '../clients/client.ts';
import { describeClient } from '../clients/description.ts';
import type { Engine } from '../engine.ts';
import type { Denial } from './selector.ts';

/** A repeat is counted in an earlier entry if that is among the latest few, and recent. */
const ENTRIES_SEARCHED = 10;
const GROUPING_MS = 60_000;

export interface Incident {
  readonly reason: Denial['reason'] | 'auth';
  readonly context: 'toplevel' | 'multi' | 'lua';
  /** The command, key or channel. */
  readonly object: string;
  readonly username: string;
}

interface LogEntry extends Incident {
  readonly id: number;
  readonly count: number;
  readonly createdAtMs: number;
  readonly updatedAtMs: number;
  readonly clientInfo: string;
}

/** ACL LOG: the latest denials. */
export class DenialLog {
  /** Oldest first. */
  readonly entries: LogEntry[] = [];
  private readonly engine: Engine;
  private nextId = 0;

  constructor(engine: Engine) {
    this.engine = engine;
  }

  add(client: Client, incident: Incident): void {
    const { entries } = this;
    const { clock, config, stats } = this.engine;
    // A refused command never settles, so it must not stop the engine's time.
    const nowMs = clock.nowMs();
    stats.denials[incident.reason]++;
    const earlier = entries
      .slice(-ENTRIES_SEARCHED)
      .findLast(
        (entry) =>
          nowMs - entry.updatedAtMs <= GROUPING_MS &&
          (['reason', 'context', 'object', 'username'] as const).every(
            (name) => entry[name] === incident[name],
          ),
      );
    if (earlier) entries.splice(entries.lastIndexOf(earlier), 1);
    entries.push({
      ...incident,
      id: earlier?.id ?? this.nextId++,
      count: (earlier?.count ?? 0) + 1,
      createdAtMs: earlier?.createdAtMs ?? nowMs,
      updatedAtMs: nowMs,
      clientInfo: describeClient(client, nowMs).trimEnd(),
    });
    while (entries.length > config.settings['acllog-max-len']) entries.shift();
  }
}
