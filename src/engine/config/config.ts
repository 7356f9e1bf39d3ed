import { textOfString } from '../../bytes/slice.ts';
import { invalidArgument } from '../../core/errors.ts';
import { DIRECTIVES, type Directive, type DirectiveName, type Settings } from './directives.ts';
import { BadValueError } from './formats.ts';

/** Redis directives by name, such as `{ maxmemory: '1gb' }`. */
export type ConfigInput = Readonly<Record<string, string | number | boolean>>;

const ENTRIES = Object.entries(DIRECTIVES) as [DirectiveName, Directive<unknown>][];
const DEFAULTS = Object.fromEntries(ENTRIES.map(([name, { initial }]) => [name, initial]));

/** Every spelling of every directive, with the name that it stands for. */
export const DIRECTIVE_NAMES: ReadonlyMap<string, DirectiveName> = new Map(
  ENTRIES.flatMap(([name, { alias }]) => (alias ? [name, alias] : [name]).map((one) => [one, name] as const)),
);

/** An engine's settings, and who wants to know when one changes. */
export class Config {
  readonly settings: Settings;
  private readonly values: Record<string, unknown> = { ...DEFAULTS };
  private readonly listeners: [DirectiveName, () => void][] = [];

  /** Throws INVALID_ARGUMENT for a directive that is unknown or has a bad value. */
  constructor(input: ConfigInput = {}) {
    this.settings = this.values as Settings;
    for (const [spelling, value] of Object.entries(input)) {
      const name = DIRECTIVE_NAMES.get(spelling.toLowerCase());
      if (!name) throw invalidArgument(`Unknown directive '${spelling}'`);
      if (value === undefined || value === null)
        throw invalidArgument(`The directive '${spelling}' has no value`);
      try {
        const text = typeof value === 'boolean' ? (value ? 'yes' : 'no') : textOfString(String(value));
        this.values[name] = DIRECTIVES[name].format.parse(text);
      } catch (error) {
        if (!(error instanceof BadValueError)) throw error;
        throw invalidArgument(`Bad value for the directive '${spelling}': ${error.message}`);
      }
    }
  }

  show(name: DirectiveName): string {
    return (DIRECTIVES[name] as Directive<unknown>).format.show(this.values[name]);
  }

  /** Takes values that their formats have parsed. */
  update(changes: ReadonlyMap<DirectiveName, unknown>): void {
    for (const [name, value] of changes) this.values[name] = value;
    for (const [name, listener] of this.listeners) if (changes.has(name)) listener();
  }

  /** Calls `listener` now, and after each change. */
  follow(name: DirectiveName, listener: () => void): void {
    this.listeners.push([name, listener]);
    listener();
  }
}
