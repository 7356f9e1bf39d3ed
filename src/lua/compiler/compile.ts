import type { Environment } from '../runtime/environment.ts';
import { LuaError, type ChunkInfo } from '../runtime/errors.ts';
import type { LuaFunction } from '../runtime/table.ts';
import { mayKeepValues } from '../syntax/lasting-state.ts';
import { parse } from '../syntax/parser.ts';
import { StatementWriter } from './statements.ts';
import { RUNTIME, Unit } from './unit.ts';

type Factory = (runtime: typeof RUNTIME, constants: unknown[], chunk: ChunkInfo) => LuaFunction;

/** A compiled chunk: its main function, and what a host that keeps it needs to know. */
export type Compiled = LuaFunction & {
  /** About what it takes on the heap. */
  readonly heapBytes: number;
  /** Whether its functions might keep values from one call to the next. */
  readonly mayKeepValues: boolean;
};

/** For each byte of generated source, with its bytecode, and for each site. */
const HEAP_BYTES_PER_BYTE = 4;
const HEAP_BYTES_PER_SITE = 160;
const RUNTIME_LABEL_BYTES = 60;
const SYNTAX_LABEL_BYTES = 80;

/** How messages print a chunk's name: `=name` and `@file` as they are, and anything else as a quote of source. */
function labelOf(name: string, room: number): string {
  if (name.startsWith('=')) return name.slice(1, room);
  if (name.startsWith('@')) return name.length - 1 > room - 8 ? `...${name.slice(8 - room)}` : name.slice(1);
  const [start] = name.slice(0, room - 17).split(/[\r\n]/, 1);
  return `[string "${start}${start.length < name.length ? '...' : ''}"]`;
}

/**
 * Compiles Lua source, one byte to a character. Throws a LuaError if it is not valid. Call it under a budget.
 * Code outside any function sees the read-only table `topLevel` as its globals.
 *
 * @example compile('return 1 + 1', '@example', environment)(); // 2
 */
export function compile(
  source: string,
  name: string,
  environment: Environment,
  topLevel = environment.globals,
): Compiled {
  const syntaxLabel = labelOf(name, SYNTAX_LABEL_BYTES);
  try {
    const main = parse(source, syntaxLabel);
    const unit = new Unit(environment, topLevel, main.mentionsCoroutines);
    const { js } = new StatementWriter(unit).closure(main.node);
    const constants = [...unit.constants.values()].map(
      (constant, at) => `const ${constant}=constants[${at}];`,
    );
    const body = `'use strict';const{${[...unit.helpers].join()}}=runtime;${constants.join('')}\nreturn ${js}`;
    // oxlint-disable-next-line typescript/no-implied-eval -- see unit.ts for what this source can hold
    const factory = new Function('runtime', 'constants', 'chunk', body) as Factory;
    const chunk = { source: name, label: labelOf(name, RUNTIME_LABEL_BYTES), sites: unit.sites };
    return Object.assign(factory(RUNTIME, [...unit.constants.keys()], chunk), {
      heapBytes: source.length + body.length * HEAP_BYTES_PER_BYTE + unit.sites.length * HEAP_BYTES_PER_SITE,
      mayKeepValues: mayKeepValues(main.node),
    });
  } catch (thrown) {
    if (thrown instanceof RangeError)
      throw new LuaError(`${syntaxLabel}:1: chunk has too many syntax levels`, 0);
    throw thrown;
  }
}
