import { keyword } from '../../bytes/keyword.ts';
import { Slice } from '../../bytes/slice.ts';
import { CommandError, failure, quoted, syntaxError, wrongArity } from '../errors.ts';
import { REDIS_VERSION } from '../version.ts';
import { integer } from './arguments.ts';
import { checkedClientName, client } from './client.ts';
import { ALWAYS, command, SESSION, type Family, type Flag, type Handler } from './command.ts';
import { databaseAt } from './databases.ts';
import { replyWith } from './structured-reply.ts';

const DEFAULT_USER = Slice.fromText('default');

const auth: Handler = (ctx, args, reply) => {
  if (args.length > 3) throw syntaxError();
  if (args.length === 2 && ctx.engine.acl.defaultUser.profile.takesAnyPassword) {
    throw failure(
      'AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?',
    );
  }
  ctx.engine.acl.logIn(ctx, args, args.length === 3 ? args[1] : DEFAULT_USER, args[args.length - 1]);
  reply.ok();
};

const hello: Handler = (ctx, args, reply) => {
  const protocol =
    args.length > 1
      ? integer(args[1], 'Protocol version is not an integer or out of range')
      : ctx.client.protocol;
  if (protocol !== 2 && protocol !== 3) throw new CommandError('NOPROTO unsupported protocol version');
  let credentials: [Slice, Slice] | undefined;
  let name: string | undefined;
  for (let index = 2; index < args.length; index++) {
    const word = keyword(args[index]);
    if (word === 'auth' && index + 2 < args.length) credentials = [args[++index], args[++index]];
    else if (word === 'setname' && index + 1 < args.length) name = checkedClientName(args[++index]);
    else throw failure(`Syntax error in HELLO option '${quoted(args[index])}'`);
  }
  if (credentials) ctx.engine.acl.logIn(ctx, args, ...credentials);
  if (!ctx.client.isAuthenticated) {
    throw new CommandError(
      'NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time',
    );
  }
  ctx.client.name = name ?? ctx.client.name;
  ctx.client.protocol = reply.protocol = protocol;
  replyWith(reply, {
    server: 'redis',
    version: REDIS_VERSION,
    proto: protocol,
    id: ctx.client.id,
    mode: 'standalone',
    role: ctx.engine.replication.upstream ? 'replica' : 'master',
    modules: [],
  });
};

const ping: Handler = (ctx, args, reply) => {
  if (args.length > 2) throw wrongArity('ping');
  if (ctx.client.subscriptions && reply.protocol === 2) reply.texts(['pong', args.at(1)?.text() ?? '']);
  else if (args.length === 2) reply.bulk(args[1]);
  else reply.status('PONG');
};

const reset: Handler = (ctx, _args, reply) => {
  const { client: self, engine } = ctx;
  engine.withdraw(self);
  ctx.db = engine.keyspace.databases[0];
  self.transaction = undefined;
  self.name = '';
  self.protocol = 2;
  self.replyMode = 'on';
  self.touchesKeys = self.isEvictable = true;
  engine.acl.logOut(self);
  reply.status('RESET');
};

const BEFORE_AUTH: readonly Flag[] = [...SESSION, 'fast', 'no_auth', 'allow_busy'];
const leaving = { flags: BEFORE_AUTH, isNeverQueued: true, isForSubscribers: true };

export const connection: Family = {
  group: 'connection',
  category: 'connection',
  commands: [
    command('AUTH [username] password', { arity: -2, flags: BEFORE_AUTH }, auth),
    command(
      'HELLO [protover [AUTH username password] [SETNAME name]]',
      { arity: -1, flags: BEFORE_AUTH },
      hello,
    ),
    command('PING [message]', { arity: -1, flags: ['fast'], isForSubscribers: true }, ping),
    command('ECHO message', { arity: 2, flags: [...ALWAYS, 'fast'] }, (_ctx, args, reply) =>
      reply.bulk(args[1]),
    ),
    command('RESET', { ...leaving, arity: 1 }, reset),

    command('SELECT index', { arity: 2, flags: [...ALWAYS, 'fast'] }, (ctx, args, reply) => {
      ctx.db = databaseAt(ctx, args[1]);
      reply.ok();
    }),

    command('QUIT', { ...leaving, arity: -1 }, (ctx, _args, reply) => {
      reply.ok();
      ctx.client.link.close();
    }),

    client,
  ],
};
