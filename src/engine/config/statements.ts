import { textOfString } from '../../bytes/slice.ts';
import { invalidArgument, type RedstartError } from '../../core/errors.ts';

type Value = string | number | boolean;

/** Redis directives by name, such as `{ maxmemory: '1gb' }`. An array repeats a directive, as lines of a file do. */
export type Directives = Readonly<Record<string, Value | readonly Value[]>>;

/** One line of a redis.conf, one flag or one option. Its words are text. */
export interface Statement {
  readonly name: string;
  readonly words: readonly string[];
  /** Absent for a flag or an option. */
  readonly place?: { readonly file: string; readonly line: number };
}

/** The reason must quote none of the statement's words, since any of them may be a password. */
export function badStatement({ place }: Pick<Statement, 'place'>, reason: string): RedstartError {
  return invalidArgument(place ? `${place.file}, line ${place.line}: ${reason}` : reason);
}

export function lastNamed(statements: readonly Statement[], name: string): Statement | undefined {
  return statements.findLast((statement) => statement.name.toLowerCase() === name);
}

export function statementsOf(directives: Directives): Statement[] {
  if (typeof directives !== 'object' || directives === null || Array.isArray(directives)) {
    throw invalidArgument('config must be an object of directives');
  }
  return Object.entries(directives).flatMap(([name, values]) =>
    [values].flat().map((value) => {
      if (typeof value === 'boolean') return { name, words: [value ? 'yes' : 'no'] };
      if (typeof value === 'string' || typeof value === 'number')
        return { name, words: [textOfString(String(value))] };
      throw invalidArgument(`The directive '${name}' needs a string, a number or a boolean`);
    }),
  );
}
