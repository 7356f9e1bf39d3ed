import { splitWords } from '../../bytes/split-words.ts';
import { failure } from '../errors.ts';
import { findDirective, type KnownDirective } from './catalog.ts';
import { DIRECTIVES, type DirectiveName, type Settings } from './directives.ts';
import { BadValueError } from './formats.ts';
import { NEEDS_FOLDER, USUAL_SAVE_RULES } from './persistence-directives.ts';
import { badStatement, lastNamed, statementsOf, type Directives, type Statement } from './statements.ts';

export type ConfigInput = Directives | readonly Statement[];

const DEFAULTS = Object.fromEntries(Object.entries(DIRECTIVES).map(([name, { initial }]) => [name, initial]));

const REFUSED = new Map([
  ['loadmodule', 'Redstart loads no modules. Its BF commands are built in; use Redis for any other'],
  ['rename-command', "Redstart does not rename commands. Deny them with a 'user' rule, such as -flushall"],
  ['sentinel', 'Redstart is no Sentinel. Use redis-sentinel'],
  ['include', "only a server reads files. Give the directives themselves in 'config'"],
]);

/** An engine's settings, and who wants to know when one changes. */
export class Config {
  readonly settings: Settings;
  /** Whether `dir` was given. Only then is data kept on disk, and by default in an AOF. */
  readonly hasFolder: boolean;
  /** The `user` statements by the name of their user, which is also their first word. */
  readonly users = new Map<string, Statement>();
  /** Set by a server that has a config file. It throws if the file cannot be written. */
  rewrite: (() => void) | undefined = undefined;
  /** Idle directives are kept apart, because V8 makes a slow dictionary of an object with too many fields. */
  private readonly values: Record<string, unknown> = { ...DEFAULTS };
  private readonly idleValues = new Map<string, unknown>();
  private readonly listeners: [DirectiveName, () => void][] = [];
  private readonly unreported = new Set<KnownDirective>();
  private readonly reported = new Set<KnownDirective>();

  /** Throws INVALID_ARGUMENT for a directive that is unknown, is refused or has a bad value. */
  constructor(input: ConfigInput = {}) {
    this.settings = this.values as Settings;
    const statements = Array.isArray(input) ? (input as Statement[]) : statementsOf(input as Directives);
    const saves: Statement[] = [];
    this.hasFolder = this.values.appendonly = lastNamed(statements, 'dir') !== undefined;
    for (const statement of statements) {
      const name = statement.name.toLowerCase();
      const advice = REFUSED.get(name);
      if (advice) throw badStatement(statement, `Cannot use the directive '${name}': ${advice}`);
      if (name === 'user') this.addUser(statement);
      else this.apply(statement);
      if (name === 'save') saves.push(statement);
    }
    if (saves.length > 1) this.apply({ name: 'save', words: joinedSaveRules(saves) });
    if (saves.length === 0 && this.hasFolder && !this.settings.appendonly)
      this.apply({ name: 'save', words: [USUAL_SAVE_RULES] });
  }

  current(directive: KnownDirective): unknown {
    if (!directive.isIdle) return this.values[directive.name];
    return this.idleValues.get(directive.name) ?? directive.initial;
  }

  show(directive: KnownDirective): string {
    return directive.format.show(this.current(directive));
  }

  /** Takes values that their formats have parsed, by the names of their directives. */
  update(changes: ReadonlyMap<string, unknown>): void {
    if (changes.get('appendonly') === true && !this.hasFolder)
      throw failure(`CONFIG SET failed (possibly related to argument 'appendonly') - ${NEEDS_FOLDER}`);
    for (const [name, value] of changes) this.store(findDirective(name)!, value);
    for (const [name, listener] of this.listeners) if (changes.has(name)) listener();
  }

  /** Calls `listener` now, and after each change. */
  follow(name: DirectiveName, listener: () => void): void {
    this.listeners.push([name, listener]);
    listener();
  }

  /** Warns of the settings that do not do what they would in Redis, once for each. */
  report(logger: { warn(message: string): void }): void {
    const idleNames: string[] = [];
    for (const directive of this.unreported) {
      if (directive.isIdle) idleNames.push(directive.name);
      else if (this.hasFolder || this.settings.save.length === 0) continue;
      else logger.warn(`Redstart: 'save' has no effect: ${NEEDS_FOLDER}`);
      this.reported.add(directive);
    }
    this.unreported.clear();
    if (idleNames.length > 0)
      logger.warn(`Redstart: these directives have no effect here: ${idleNames.join(', ')}`);
  }

  private store(directive: KnownDirective, value: unknown): void {
    if (directive.isIdle) this.idleValues.set(directive.name, value);
    else this.values[directive.name] = value;
    if ((directive.isIdle || directive.name === 'save') && !this.reported.has(directive))
      this.unreported.add(directive);
  }

  private apply(statement: Statement): void {
    const { name, words } = statement;
    const directive = findDirective(name);
    if (!directive) throw badStatement(statement, unknownDirective(name));
    try {
      if (words.length === 0) throw new BadValueError('it needs a value');
      if (words.length > 1 && !directive.format.isList) {
        throw new BadValueError(
          'it takes one value. Quote a value that has spaces, and give a comment its own line',
        );
      }
      if (words.indexOf('#') > 0) throw new BadValueError('a comment needs its own line');
      this.store(directive, directive.format.parse(words.join(' '), this.current(directive)));
    } catch (error) {
      if (!(error instanceof BadValueError)) throw error;
      throw badStatement(statement, `Bad value for the directive '${name}': ${error.message}`);
    }
  }

  private addUser(statement: Statement): void {
    const { place } = statement;
    const words = !place && statement.words.length === 1 ? splitWords(statement.words[0]) : statement.words;
    if (!words?.length) throw badStatement(statement, "The directive 'user' takes a name and its rules");
    const earlier = this.users.get(words[0]);
    if (earlier && !earlier.place === !place) throw badStatement(statement, 'A user is defined twice');
    this.users.set(words[0], { ...statement, words });
  }
}

/** Quotes no further than a name could reach: in `requirepass=secret`, the password is in the first word. */
function unknownDirective(word: string): string {
  const [name] = /^[\w.-]{0,64}/.exec(word)!;
  if (name === word) return `Unknown directive '${name}'`;
  return 'Unknown directive. Write its name, a space and its value';
}

/** Rules add up. An empty one starts afresh, and so does the first that comes from outside a file. */
function joinedSaveRules(saves: readonly Statement[]): string[] {
  const outside = saves.filter(({ place }) => !place);
  const rules = (outside.length > 0 ? outside : saves).map(({ words }) => words.join(' '));
  return [rules.slice(rules.lastIndexOf('') + 1).join(' ')];
}
