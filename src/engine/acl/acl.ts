import { Slice, stringOfText } from '../../bytes/slice.ts';
import { invalidArgument } from '../../core/errors.ts';
import type { Client } from '../clients/client.ts';
import type { Args } from '../commands/command.ts';
import type { Command } from '../commands/table.ts';
import type { Context } from '../context.ts';
import { shortened } from '../diagnostics/redaction.ts';
import type { Engine } from '../engine.ts';
import { CommandError, failure } from '../errors.ts';
import { aclFilePath, readUsers } from './file.ts';
import { DenialLog, type Incident } from './log.ts';
import { RuleError, Rules, SPACE_OR_ZERO, UNKNOWN_NAME } from './rules.ts';
import { Selector, type Denial } from './selector.ts';
import { hashOf, User, type Profile } from './user.ts';

const DEFAULT = 'default';
/** Of a name that a client chose, so that denials cannot fill the heap. */
const MOST_BYTES_LOGGED = 4096;
const BAD_NAME = "Usernames can't contain spaces or null characters";
const RULES_CHANGED =
  'ACLs rules changed between the moment the transaction was accumulated and the EXEC call. This command is no longer allowed for the following reason: no permission to';
const LOST_RIGHTS = {
  command: 'execute the command or subcommand',
  key: 'touch the specified keys',
  channel: 'access one of the channels used as arguments',
};

function explain({ reason }: Denial, user: User, command: Command): string {
  return reason === 'command'
    ? `User ${user.name} has no permissions to run the '${command.name}' command`
    : `No permissions to access a ${reason}`;
}

/** The users, and what each may do. Strings are text. */
export class Acl {
  readonly defaultUser: User;
  /** Whom trusted clients run as. It goes by the default user's name, but no rule can reach it. */
  readonly host: User;
  readonly log: DenialLog;
  private readonly engine: Engine;
  private readonly rules: Rules;
  private readonly users = new Map<string, User>();
  private readonly definedNames = new Set<string>();
  private requiredPassword = '';

  /** Throws INVALID_ARGUMENT if `aclfile` cannot be loaded. */
  constructor(engine: Engine) {
    const { commands, config } = engine;
    this.engine = engine;
    this.log = new DenialLog(engine);
    this.rules = new Rules(commands, config.settings);
    this.host = new User(DEFAULT, this.openProfile());
    this.defaultUser = new User(DEFAULT, this.openProfile());
    this.users.set(DEFAULT, this.defaultUser);
    config.follow('requirepass', () => {
      if (config.settings.requirepass === this.requiredPassword) return;
      this.requiredPassword = config.settings.requirepass;
      this.defaultUser.adopt(this.withRequiredPassword(this.defaultUser.copyProfile()));
    });
    try {
      if (config.settings.aclfile !== '') this.load();
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      throw invalidArgument(stringOfText(error.message.replace(/^ERR | ?WARNING: ACL errors .*$/g, '')));
    }
  }

  /** Whether a connection that gives no password gets in. */
  get isOpen(): boolean {
    const { isEnabled, takesAnyPassword } = this.defaultUser.profile;
    return isEnabled && takesAnyPassword;
  }

  find(name: string): User | undefined {
    return this.users.get(name);
  }

  /** In the order of their names. */
  list(): User[] {
    return [...this.users.values()].toSorted((one, other) => (one.name < other.name ? -1 : 1));
  }

  /**
   * Defines a user from the words after `user` in a line of redis.conf. Throws INVALID_ARGUMENT.
   *
   * @example engine.acl.define(['worker', 'on', '>secret', '~jobs:*', '+@all']);
   */
  define([name, ...rules]: readonly string[]): void {
    if (!name) throw invalidArgument("A 'user' line needs a name");
    const refuse = (reason: string): Error =>
      invalidArgument(stringOfText(`Cannot define the user '${name}': ${reason}`));
    if (SPACE_OR_ZERO.test(name)) throw refuse(BAD_NAME);
    if (this.engine.config.settings.aclfile !== '')
      throw refuse("users come either from 'user' lines or from 'aclfile', not from both");
    if (this.definedNames.has(name)) throw refuse('it is defined twice');
    try {
      this.put(name, this.rules.apply(this.rules.blankProfile(), rules));
    } catch (error) {
      if (!(error instanceof RuleError)) throw error;
      const { rule, message } = error;
      if (rule === undefined) throw refuse(message);
      // Any rule that names no command may be a mistyped password.
      const shown = message === UNKNOWN_NAME ? `the rule '${rule}'` : `rule ${error.position + 1}`;
      throw refuse(`error in ${shown}: ${message}`);
    }
    this.definedNames.add(name);
  }

  /** ACL SETUSER: applies every rule, or throws a CommandError and applies none. */
  change(name: string, rules: readonly string[]): void {
    if (SPACE_OR_ZERO.test(name)) throw failure(BAD_NAME);
    try {
      this.put(
        name,
        this.rules.apply(this.users.get(name)?.copyProfile() ?? this.rules.blankProfile(), rules),
      );
    } catch (error) {
      if (!(error instanceof RuleError)) throw error;
      const { rule, message } = error;
      throw failure(rule === undefined ? message : `Error in ACL SETUSER modifier '${rule}': ${message}`);
    }
  }

  /** Disconnects its clients too. */
  remove(user: User): void {
    this.users.delete(user.name);
    // One of them may be in the middle of a transaction.
    user.adopt(this.rules.blankProfile());
    for (const client of this.engine.clients.values()) if (client.user === user) client.link.close();
  }

  /** Replaces every user with those in `aclfile`, or throws a CommandError and changes nothing. */
  load(): void {
    const profiles = readUsers(aclFilePath(this.engine.config.settings), this.rules);
    if (!profiles.has(DEFAULT)) profiles.set(DEFAULT, this.withRequiredPassword(this.openProfile()));
    for (const user of this.users.values()) if (user !== this.defaultUser) this.remove(user);
    for (const [name, profile] of profiles) this.put(name, profile);
  }

  /** Throws WRONGPASS. `args` are the words of AUTH or HELLO. */
  logIn({ client, mayBlock }: Context, args: Args, name: Slice, password: Slice): void {
    const hash = hashOf(password);
    const user = this.users.get(name.text());
    if (!user?.accepts(hash)) {
      const context = mayBlock ? 'toplevel' : 'multi';
      const username = shortened(name, MOST_BYTES_LOGGED);
      this.log.add(client, { reason: 'auth', context, object: args[0].text(), username });
      throw new CommandError('WRONGPASS invalid username-password pair or user is disabled.');
    }
    client.isAuthenticated = true;
    if (!client.isTrusted) client.user = user;
  }

  logOut(client: Client): void {
    if (client.isTrusted) return;
    client.user = this.defaultUser;
    client.isAuthenticated = this.isOpen;
  }

  /**
   * Returns why the client may not make this call, with no error code in front, and logs that. It returns
   * undefined if the client may. To ask without logging, use `client.user.denial`.
   */
  check(client: Client, command: Command, args: Args, context: Incident['context']): string | undefined {
    const denial = client.user.isRestricted ? this.deny(client, command, args, context) : undefined;
    return denial && explain(denial, client.user, command);
  }

  /** The whole error, if any, for a call that a script makes, that was queued, or that had blocked. */
  refusalWithin(ctx: Context, command: Command, args: Args): string | undefined {
    const { client } = ctx;
    const context = ctx !== client.context ? 'lua' : ctx.mayBlock ? 'toplevel' : 'multi';
    const denial = this.deny(client, command, args, context);
    if (!denial) return undefined;
    if (context === 'multi') return `NOPERM ${RULES_CHANGED} ${LOST_RIGHTS[denial.reason]}`;
    return `${context === 'lua' ? 'ERR ACL failure in script:' : 'NOPERM'} ${explain(denial, client.user, command)}`;
  }

  private deny(
    client: Client,
    command: Command,
    args: Args,
    context: Incident['context'],
  ): Denial | undefined {
    const denial = client.user.denial(command, args);
    if (!denial) return undefined;
    const { reason, index } = denial;
    const object = reason === 'command' ? command.name : shortened(args[index], MOST_BYTES_LOGGED);
    this.log.add(client, { reason, context, object, username: client.user.name });
    return denial;
  }

  private put(name: string, profile: Profile): void {
    const user = this.users.get(name);
    if (!user) return void this.users.set(name, new User(name, profile));
    user.adopt(profile);
    for (const client of this.engine.clients.values()) {
      if (client.user === user && hasForbiddenSubscription(client)) client.link.close();
    }
  }

  private openProfile(): Profile {
    const selector = new Selector(true);
    selector.allowsCommands = true;
    selector.keys = 'all';
    return { ...this.rules.blankProfile(), isEnabled: true, takesAnyPassword: true, selectors: [selector] };
  }

  private withRequiredPassword(profile: Profile): Profile {
    const password = this.requiredPassword;
    return this.rules.apply(profile, password === '' ? ['nopass'] : ['resetpass', `>${password}`]);
  }
}

function hasForbiddenSubscription({ user, subscriptions }: Client): boolean {
  return Object.entries(subscriptions ?? {}).some(([kind, names]) =>
    [...names].some((name) => !user.allowsChannel(Slice.fromText(name), kind === 'pattern')),
  );
}
