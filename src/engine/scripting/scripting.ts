import type { Logger } from '../../core/backend.ts';
import type { Settings } from '../config/directives.ts';
import { Libraries } from './libraries.ts';
import { Runner } from './runner.ts';
import { ScriptCache } from './script-cache.ts';

/** An engine's scripts and functions. The two have separate globals, so neither can affect the other. */
export class Scripting {
  readonly runner: Runner;
  scripts: ScriptCache;
  libraries: Libraries;
  private readonly logger: Logger;

  constructor(settings: Settings, logger: Logger) {
    this.runner = new Runner(settings);
    this.logger = logger;
    this.scripts = new ScriptCache(this.runner, logger);
    this.libraries = new Libraries(this.runner, logger);
  }

  flushScripts(): void {
    this.scripts = new ScriptCache(this.runner, this.logger);
  }

  flushLibraries(): void {
    this.libraries = new Libraries(this.runner, this.logger);
  }

  /** Fields for INFO. The sizes are those of the source. */
  info(): Record<string, number> {
    const { scripts, libraries } = this;
    let libraryBytes = 0;
    for (const { source } of libraries.byName.values()) libraryBytes += source.length;
    return {
      used_memory_scripts_eval: scripts.sourceBytes,
      number_of_cached_scripts: scripts.size,
      number_of_functions: libraries.functions.size,
      number_of_libraries: libraries.byName.size,
      used_memory_functions: libraryBytes,
      used_memory_scripts: scripts.sourceBytes + libraryBytes,
    };
  }
}
