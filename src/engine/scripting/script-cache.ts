import { Slice } from '../../bytes/slice.ts';
import type { Logger } from '../../core/backend.ts';
import {
  compile,
  createEnvironment,
  type Environment,
  type LuaTable,
  type Results,
} from '../../lua/index.ts';
import { readScriptHeader } from './header.ts';
import { createRedisTable, pcall, refuseMissingGlobal, sha1 } from './redis-api.ts';
import { sourceText, type Program, type Runner } from './runner.ts';

/** Of the scripts that only EVAL has sent, so many are kept, and no more than this much source. */
const MOST_PASSING_SCRIPTS = 500;
const MOST_PASSING_BYTES = 8 * 2 ** 20;

interface Script extends Program {
  readonly sha: Slice;
  readonly sourceBytes: number;
  /** Whether it has been asked for since eviction last looked at it. */
  isWanted: boolean;
}

/** Compiled scripts by their SHA-1. One that SCRIPT LOAD sent stays until SCRIPT FLUSH. */
export class ScriptCache {
  sourceBytes = 0;
  private readonly runner: Runner;
  private readonly logger: Logger;
  private readonly scripts = new Map<string, Script>();
  /** The scripts that may be evicted, oldest first. */
  private readonly passing = new Set<Script>();
  private passingBytes = 0;
  private latest: Script | undefined = undefined;
  private environment: Environment | undefined = undefined;

  constructor(runner: Runner, logger: Logger) {
    this.runner = runner;
    this.logger = logger;
  }

  get size(): number {
    return this.scripts.size;
  }

  has(sha: Slice): boolean {
    return sha.length === 40 && this.scripts.has(sha.text().toLowerCase());
  }

  find(sha: Slice): Program | undefined {
    if (!this.latest?.sha.equals(sha)) this.latest = this.scripts.get(sha.text().toLowerCase());
    if (this.latest) this.latest.isWanted = true;
    return this.latest;
  }

  load(source: Slice, { isPinned }: { isPinned: boolean }): Program {
    const name = sha1(source);
    let script = this.scripts.get(name);
    if (script) {
      script.isWanted = true;
    } else {
      script = this.compile(name, source, isPinned);
      if (!isPinned) this.admit(script);
      this.scripts.set(name, script);
      this.sourceBytes += script.sourceBytes;
    }
    if (isPinned && this.passing.delete(script)) this.passingBytes -= script.sourceBytes;
    return script;
  }

  private compile(name: string, source: Slice, isPinned: boolean): Script {
    const environment = (this.environment ??= createEnvironment(
      { redis: createRedisTable(this.runner.bridge, this.logger), pcall, KEYS: undefined, ARGV: undefined },
      { variables: ['KEYS', 'ARGV'], onMissing: refuseMissingGlobal },
    ));
    const { flags, body } = readScriptHeader(sourceText(source));
    // A host that is short of heap for its own reasons can still load the few scripts that it lives on.
    const isPilingUp =
      isPinned && (this.size > MOST_PASSING_SCRIPTS || this.sourceBytes > MOST_PASSING_BYTES);
    const main = this.runner.compile('Error compiling script (new function)', isPilingUp, () =>
      compile(body, '@user_script', environment),
    );
    const { entries } = environment.globals;
    const [keysSlot, argsSlot] = [environment.slotOf('KEYS')!, environment.slotOf('ARGV')!];
    const run = (keys: LuaTable, args: LuaTable): Results => {
      entries[keysSlot] = keys;
      entries[argsSlot] = args;
      try {
        return main();
      } finally {
        entries[keysSlot] = entries[argsSlot] = undefined;
      }
    };
    return {
      name,
      flags,
      keepsData: false,
      run,
      sha: Slice.fromText(name),
      sourceBytes: source.length,
      isWanted: false,
    };
  }

  /** Makes room by evicting the oldest scripts, but sends one that is still in use to the back instead. */
  private admit(script: Script): void {
    this.passingBytes += script.sourceBytes;
    for (const old of this.passing) {
      if (this.passing.size < MOST_PASSING_SCRIPTS && this.passingBytes <= MOST_PASSING_BYTES) break;
      this.passing.delete(old);
      if (old.isWanted) {
        old.isWanted = false;
        this.passing.add(old);
      } else {
        this.scripts.delete(old.name);
        this.passingBytes -= old.sourceBytes;
        this.sourceBytes -= old.sourceBytes;
        this.latest = undefined;
      }
    }
    this.passing.add(script);
  }
}
