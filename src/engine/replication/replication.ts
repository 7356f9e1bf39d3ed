import type { Engine } from '../engine.ts';

/** The engine as a primary and as a replica. */
export class Replication {
  readonly engine: Engine;

  constructor(engine: Engine) {
    this.engine = engine;
  }

  /** Called once the data is loaded and the server, if there is one, is listening. */
  start(): void {}

  info(): Record<string, string | number> {
    return {
      role: 'master',
      connected_slaves: 0,
      master_failover_state: 'no-failover',
      master_repl_offset: 0,
    };
  }

  close(): void {}
}
