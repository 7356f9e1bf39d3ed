import { randomBytes } from 'node:crypto';
import { keyword } from '../../bytes/keyword.ts';
import { aclFilePath, writeUsers } from '../acl/file.ts';
import type { Context } from '../context.ts';
import { failure, quoted, wrongArity, wrongSubcommandArity } from '../errors.ts';
import { integer } from './arguments.ts';
import { ADMIN, command, container, SESSION, type Family, type Handler } from './command.ts';
import { replyWith, textSet } from './structured-reply.ts';
import { CATEGORIES } from './table.ts';

const DEFAULT_PASSWORD_BITS = 256;
const MOST_PASSWORD_BITS = 4096;
const DEFAULT_LOG_COUNT = 10;

const getUser: Handler = (ctx, args, reply) => {
  const user = ctx.engine.acl.find(args[2].text());
  if (!user) return reply.null();
  const [root, ...selectors] = user.profile.selectors.map((selector) => selector.describe());
  const flags = textSet(user.flags());
  replyWith(reply, { flags, passwords: [...user.profile.passwordHashes], ...root, selectors });
};

const deleteUsers: Handler = ({ engine: { acl } }, args, reply) => {
  const users = new Set(args.slice(2).flatMap((name) => acl.find(name.text()) ?? []));
  if (users.has(acl.defaultUser)) throw failure("The 'default' user cannot be removed");
  reply.integer(users.size);
  for (const user of users) acl.remove(user);
};

const categories: Handler = (ctx, args, reply) => {
  if (args.length > 3) throw wrongSubcommandArity(args);
  if (args.length === 2) return reply.texts(CATEGORIES);
  const category = keyword(args[2]);
  if (!CATEGORIES.includes(category)) throw failure(`Unknown category '${quoted(args[2])}'`);
  reply.texts(ctx.engine.commands.inCategory(category).map(({ name }) => name));
};

const dryRun: Handler = ({ engine }, args, reply) => {
  const user = engine.acl.find(args[2].text());
  if (!user) throw failure(`User '${quoted(args[2])}' not found`);
  const words = args.slice(3);
  const called = engine.commands.find(words);
  if (!called) throw failure(`Command '${quoted(words[0])}' not found`);
  if (!called.accepts(words.length)) throw wrongArity(called.name);
  const denial = user.denial(called, words);
  if (!denial) return reply.ok();
  const { reason, index } = denial;
  const action = reason === 'command' ? `run the '${called.name}'` : `access the '${words[index].text()}'`;
  reply.text(`User ${user.name} has no permissions to ${action} ${reason}`);
};

const generatePassword: Handler = (_ctx, args, reply) => {
  if (args.length > 3) throw wrongSubcommandArity(args);
  const bits = args.length === 3 ? integer(args[2]) : DEFAULT_PASSWORD_BITS;
  if (bits <= 0 || bits > MOST_PASSWORD_BITS) {
    throw failure(
      `ACL GENPASS argument must be the number of bits for the output password, a positive number up to ${MOST_PASSWORD_BITS}`,
    );
  }
  const digits = randomBytes(Math.ceil(bits / 8)).toString('hex');
  reply.text(digits.slice(0, Math.ceil(bits / 4)));
};

const log: Handler = (ctx, args, reply) => {
  if (args.length > 3) throw wrongSubcommandArity(args);
  const { entries } = ctx.engine.acl.log;
  if (args.length === 3 && keyword(args[2]) === 'reset') {
    entries.length = 0;
    return reply.ok();
  }
  const count = args.length === 3 ? Math.max(0, integer(args[2])) : DEFAULT_LOG_COUNT;
  const latest = entries.toReversed().slice(0, count);
  replyWith(
    reply,
    latest.map((entry) => ({
      count: entry.count,
      reason: entry.reason,
      context: entry.context,
      object: entry.object,
      username: entry.username,
      'age-seconds': () => reply.double((ctx.nowMs - entry.updatedAtMs) / 1000),
      'client-info': entry.clientInfo,
      'entry-id': entry.id,
      'timestamp-created': entry.createdAtMs,
      'timestamp-last-updated': entry.updatedAtMs,
    })),
  );
};

function requireFile({ engine }: Context): string {
  if (engine.config.settings.aclfile !== '') return aclFilePath(engine.config.settings);
  throw failure(
    'This Redis instance is not configured to use an ACL file. You may want to specify users via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis configuration file set) in order to store users in the Redis configuration.',
  );
}

const save: Handler = (ctx, _args, reply) => {
  const path = requireFile(ctx);
  try {
    writeUsers(path, ctx.engine.acl.list());
  } catch (error) {
    ctx.engine.logger.error(`Redstart: cannot save the users: ${String(error)}`);
    throw failure(
      'There was an error trying to save the ACLs. Please check the server logs for more information',
    );
  }
  reply.ok();
};

export const acl: Family = {
  group: 'server',
  commands: [
    container('ACL', [
      command('SETUSER username [rule...]', { arity: -3, flags: ADMIN }, (ctx, args, reply) => {
        const [name, ...rules] = args.slice(2).map((arg) => arg.text());
        ctx.engine.acl.change(name, rules);
        reply.ok();
      }),

      command('LIST', { arity: 2, flags: ADMIN }, (ctx, _args, reply) => {
        reply.texts(ctx.engine.acl.list().map((user) => user.toLine()));
      }),

      command('USERS', { arity: 2, flags: ADMIN }, (ctx, _args, reply) => {
        reply.texts(ctx.engine.acl.list().map(({ name }) => name));
      }),

      command('LOAD', { arity: 2, flags: ADMIN }, (ctx, _args, reply) => {
        requireFile(ctx);
        ctx.engine.acl.load();
        reply.ok();
      }),

      command('WHOAMI', { arity: 2, flags: SESSION }, (ctx, _args, reply) =>
        reply.text(ctx.client.user.name),
      ),
      command('GETUSER username', { arity: 3, flags: ADMIN }, getUser),
      command('DELUSER username...', { arity: -3, flags: ADMIN }, deleteUsers),
      command('CAT [category]', { arity: -2, flags: SESSION }, categories),
      command('DRYRUN username command [argument...]', { arity: -4, flags: ADMIN }, dryRun),
      command('GENPASS [bits]', { arity: -2, flags: SESSION }, generatePassword),
      command('LOG [count|RESET]', { arity: -2, flags: ADMIN }, log),
      command('SAVE', { arity: 2, flags: ADMIN }, save),
    ]),
  ],
};
