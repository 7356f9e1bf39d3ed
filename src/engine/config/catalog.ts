import type { Directive } from './directive.ts';
import { DIRECTIVES } from './directives.ts';
import { idleDirectives } from './idle-directives.ts';

/** A directive under its present name, whether or not it has any effect here. */
export interface KnownDirective extends Directive<unknown> {
  readonly name: string;
  readonly isIdle: boolean;
  readonly isUnlisted?: boolean;
}

type Spellings = ReadonlyMap<string, KnownDirective>;

function bySpelling(entries: Iterable<[string, Directive<unknown>]>, isIdle: boolean): Spellings {
  const spellings = new Map<string, KnownDirective>();
  for (const [name, directive] of entries) {
    const known = { ...directive, name, isIdle };
    spellings.set(name, known);
    if (known.alias) spellings.set(known.alias, known);
  }
  return spellings;
}

const ACTIVE = bySpelling(Object.entries(DIRECTIVES), false);
let all: Spellings | undefined;

/** Every spelling of every directive. */
export function allDirectives(): Spellings {
  return (all ??= new Map([...ACTIVE, ...bySpelling(idleDirectives(), true)]));
}

export function findDirective(spelling: string): KnownDirective | undefined {
  const name = spelling.toLowerCase();
  return ACTIVE.get(name) ?? allDirectives().get(name);
}
