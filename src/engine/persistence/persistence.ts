import type { Engine } from '../engine.ts';

/** What the engine keeps on disk. */
export class Persistence {
  /** The error that a write gets while it could not be kept, with its code. */
  writeRefusal: string | undefined = undefined;
  private readonly engine: Engine;

  constructor(engine: Engine) {
    this.engine = engine;
  }

  info(): Record<string, string | number> {
    return { loading: 0, rdb_changes_since_last_save: this.engine.keyspace.changes, aof_enabled: 0 };
  }
}
