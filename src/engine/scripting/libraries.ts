import type { Slice } from '../../bytes/slice.ts';
import type { Logger } from '../../core/backend.ts';
import {
  createEnvironment,
  LimitError,
  NO_VALUES,
  readOnlyTable,
  settle,
  startBudget,
  type Environment,
  type LuaTable,
  type LuaValue,
} from '../../lua/index.ts';
import { failure } from '../errors.ts';
import { apiError } from './bridge.ts';
import { readLibraryHeader } from './header.ts';
import { commonApi, createRedisTable, pcall, refuseMissingGlobal } from './redis-api.ts';
import { BAD_NAME, isValidName, readRegistration, type LibraryFunction } from './registration.ts';
import { messageOf, sourceText, type Runner } from './runner.ts';

const LOAD_TIME_MS = 500;

export interface Library {
  readonly name: string;
  readonly source: string;
  /** By their names in lower case. */
  readonly functions: Map<string, LibraryFunction>;
}

/** A read-only table in which a missing name is an error. */
function strictTable(members: Record<string, LuaValue>): LuaTable {
  const table = readOnlyTable(members);
  table.metatable = readOnlyTable({ __index: refuseMissingGlobal });
  return table;
}

/** The libraries that FUNCTION LOAD has sent, and the functions that they registered. */
export class Libraries {
  readonly byName = new Map<string, Library>();
  /** By their names in lower case. */
  readonly functions = new Map<string, LibraryFunction>();
  private readonly runner: Runner;
  private readonly logger: Logger;
  private environment: Environment | undefined = undefined;
  private loading: Library | undefined = undefined;

  constructor(runner: Runner, logger: Logger) {
    this.runner = runner;
    this.logger = logger;
  }

  /** Changes nothing unless the whole library loads. */
  load(code: Slice, mayReplace: boolean): Library {
    const source = sourceText(code);
    const { engine, name, body } = readLibraryHeader(source);
    if (!isValidName(name)) throw failure(BAD_NAME);
    if (engine.toLowerCase() !== 'lua') throw failure(`Engine '${engine}' not found`);
    const replaced = this.byName.get(name);
    if (replaced && !mayReplace) throw failure(`Library '${name}' already exists`);

    const library: Library = { name, source, functions: new Map() };
    this.evaluate(library, body);
    if (library.functions.size === 0) throw failure('No functions registered');
    for (const [key, registered] of library.functions) {
      if (this.functions.has(key) && !replaced?.functions.has(key)) {
        throw failure(`Function ${registered.name} already exists`);
      }
    }
    this.delete(name);
    this.byName.set(name, library);
    for (const [key, registered] of library.functions) this.functions.set(key, registered);
    return library;
  }

  delete(name: string): boolean {
    for (const key of this.byName.get(name)?.functions.keys() ?? []) this.functions.delete(key);
    return this.byName.delete(name);
  }

  /** Runs a library's own code, which sees a `redis` that can register functions and reach no data. */
  private evaluate(library: Library, body: string): void {
    const { runner, logger } = this;
    const environment = (this.environment ??= createEnvironment(
      { redis: createRedisTable(runner.bridge, logger), pcall },
      { variables: ['redis'], onMissing: refuseMissingGlobal },
    ));
    const loadingApi = strictTable({
      ...commonApi(logger),
      register_function: (...args) => this.register(args),
    });
    const topLevel = strictTable({ redis: loadingApi });
    const main = runner.compile(body, '@user_function', environment, 'Error compiling function', topLevel);

    const { entries } = environment.globals;
    const slot = environment.slotOf('redis')!;
    const runningApi = entries[slot];
    entries[slot] = loadingApi;
    this.loading = library;
    startBudget({ ...runner.limits(), timeMs: LOAD_TIME_MS });
    try {
      main();
    } catch (thrown) {
      const isTimeout = thrown instanceof LimitError && thrown.limit === 'time';
      throw failure(
        `Error registering functions: ${isTimeout ? 'ERR FUNCTION LOAD timeout' : messageOf(settle(thrown))}`,
      );
    } finally {
      entries[slot] = runningApi;
      this.loading = undefined;
    }
  }

  private register(args: LuaValue[]): readonly LuaValue[] {
    if (!this.loading) throw apiError('redis.register_function can only be called on FUNCTION LOAD command');
    const registered = readRegistration(args);
    const key = registered.name.toLowerCase();
    if (this.loading.functions.has(key)) throw apiError('Function already exists in the library');
    this.loading.functions.set(key, registered);
    return NO_VALUES;
  }
}
