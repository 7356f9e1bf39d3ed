import { matchesGlob } from '../../bytes/glob.ts';
import { keyword } from '../../bytes/keyword.ts';
import { Slice } from '../../bytes/slice.ts';
import { DIRECTIVE_NAMES } from '../config/config.ts';
import { DIRECTIVES, type DirectiveName } from '../config/directives.ts';
import { BadValueError } from '../config/formats.ts';
import { failure, quoted, syntaxError, type CommandError } from '../errors.ts';
import { ADMIN, command, container, type Declaration, type Handler } from './command.ts';
import { replyWith } from './structured-reply.ts';

const get: Handler = (ctx, args, reply) => {
  const found: Record<string, string> = {};
  for (const arg of args.slice(2)) {
    const text = arg.text();
    const pattern = Slice.fromText(text.toLowerCase());
    for (const [spelling, name] of DIRECTIVE_NAMES) {
      // A name that is given in full comes back as it was written.
      const shown = /[*?[]/.test(text) ? spelling : text;
      if (matchesGlob(pattern, Slice.fromText(spelling))) found[shown] = ctx.engine.config.show(name);
    }
  }
  replyWith(reply, found);
};

function rejected(name: Slice, reason: string): CommandError {
  return failure(`CONFIG SET failed (possibly related to argument '${quoted(name)}') - ${reason}`);
}

/** Every name and value is checked before any is applied. */
const set: Handler = (ctx, args, reply) => {
  if (args.length % 2 === 1) throw syntaxError();
  const positions = new Map<DirectiveName, number>();
  for (let index = 2; index < args.length; index += 2) {
    const name = DIRECTIVE_NAMES.get(keyword(args[index]));
    if (!name)
      throw failure(`Unknown option or number of arguments for CONFIG SET - '${quoted(args[index])}'`);
    if (DIRECTIVES[name].isFixed) throw rejected(args[index], "can't set immutable config");
    if (positions.has(name)) throw rejected(args[index], 'duplicate parameter');
    positions.set(name, index);
  }
  const changes = new Map<DirectiveName, unknown>();
  for (const [name, index] of positions) {
    try {
      changes.set(name, DIRECTIVES[name].format.parse(args[index + 1].text()));
    } catch (error) {
      throw error instanceof BadValueError ? rejected(args[index], error.message) : error;
    }
  }
  ctx.engine.config.update(changes);
  reply.ok();
};

export const config: Declaration = container('CONFIG', [
  command('GET pattern...', { arity: -3, flags: ADMIN }, get),
  command('SET (name value)...', { arity: -4, flags: ADMIN }, set),

  command('RESETSTAT', { arity: 2, flags: ADMIN }, (ctx, _args, reply) => {
    ctx.engine.stats.reset();
    reply.ok();
  }),
]);
