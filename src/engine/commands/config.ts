import { matchesGlob } from '../../bytes/glob.ts';
import { Slice, textOfString } from '../../bytes/slice.ts';
import { allDirectives, findDirective, type KnownDirective } from '../config/catalog.ts';
import { BadValueError } from '../config/formats.ts';
import { failure, quoted, syntaxError, type CommandError } from '../errors.ts';
import { ADMIN, command, container, type Declaration, type Handler } from './command.ts';
import { replyWith } from './structured-reply.ts';

/** No directive's name is near this long, and a pattern costs its length for each one. */
const LONGEST_PATTERN = 1024;
const LONGEST_VALUE = 64 * 1024;

const get: Handler = ({ engine: { config } }, args, reply) => {
  const found = new Map<string, [shown: string, value: string]>();
  const add = (shown: string, directive: KnownDirective): void => {
    if (!found.has(shown.toLowerCase())) found.set(shown.toLowerCase(), [shown, config.show(directive)]);
  };
  for (const arg of args.slice(2)) {
    if (arg.length > LONGEST_PATTERN) continue;
    const text = arg.text();
    // A name that is given in full comes back as it was written.
    const named = findDirective(text);
    if (named) add(text, named);
    if (!/[*?[]/.test(text)) continue;
    const pattern = Slice.fromText(text.toLowerCase());
    for (const [spelling, directive] of allDirectives()) {
      if (!directive.isUnlisted && matchesGlob(pattern, Slice.fromText(spelling))) add(spelling, directive);
    }
  }
  replyWith(reply, Object.fromEntries(found.values()));
};

function rejected(name: Slice, reason: string): CommandError {
  return failure(`CONFIG SET failed (possibly related to argument '${quoted(name)}') - ${reason}`);
}

/** Every name and value is checked before any is applied. */
const set: Handler = ({ engine: { config, logger } }, args, reply) => {
  if (args.length % 2 === 1) throw syntaxError();
  const positions = new Map<KnownDirective, number>();
  for (let index = 2; index < args.length; index += 2) {
    const name = args[index];
    const directive = findDirective(quoted(name));
    if (!directive) throw failure(`Unknown option or number of arguments for CONFIG SET - '${quoted(name)}'`);
    if (directive.isFixed) throw rejected(name, "can't set immutable config");
    if (directive.isProtected) throw rejected(name, "can't set protected config");
    if (positions.has(directive)) throw rejected(name, 'duplicate parameter');
    positions.set(directive, index);
  }
  const changes = new Map<string, unknown>();
  for (const [directive, index] of positions) {
    try {
      if (args[index + 1].length > LONGEST_VALUE) throw new BadValueError('argument is too long');
      changes.set(directive.name, directive.format.parse(args[index + 1].text(), config.current(directive)));
    } catch (error) {
      throw error instanceof BadValueError ? rejected(args[index], error.message) : error;
    }
  }
  config.update(changes);
  config.report(logger);
  reply.ok();
};

const rewrite: Handler = ({ engine: { config } }, _args, reply) => {
  if (!config.rewrite) throw failure('The server is running without a config file');
  try {
    config.rewrite();
  } catch (error) {
    throw failure(`Rewriting config file: ${textOfString((error as Error).message)}`);
  }
  reply.ok();
};

export const config: Declaration = container('CONFIG', [
  command('GET pattern...', { arity: -3, flags: ADMIN }, get),
  command('SET (name value)...', { arity: -4, flags: ADMIN }, set),
  command('REWRITE', { arity: 2, flags: ADMIN }, rewrite),

  command('RESETSTAT', { arity: 2, flags: ADMIN }, (ctx, _args, reply) => {
    ctx.engine.stats.reset();
    reply.ok();
  }),
]);
