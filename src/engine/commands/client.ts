import { keyword } from '../../bytes/keyword.ts';
import type { Slice } from '../../bytes/slice.ts';
import type { Client } from '../clients/client.ts';
import { describeClient } from '../clients/description.ts';
import type { Context } from '../context.ts';
import { failure, quoted, syntaxError, wrongSubcommandArity } from '../errors.ts';
import { either, integer, integerAtLeast, wholeTimeoutMs } from './arguments.ts';
import { trackingCommands } from './client-tracking.ts';
import { ADMIN, command, container, SESSION, type Args, type Declaration, type Handler } from './command.ts';

type Filter = (client: Client) => boolean;

const NOT_PLAIN = /[^!-~]/;
const PLAIN_RULE = 'cannot contain spaces, newlines or special characters.';

export function checkedClientName(arg: Slice): string {
  const name = arg.text();
  if (NOT_PLAIN.test(name)) throw failure(`Client names ${PLAIN_RULE}`);
  return name;
}

function typeFilter(arg: Slice): Filter {
  const type = keyword(arg);
  if (!['normal', 'pubsub', 'master', 'replica', 'slave'].includes(type)) {
    throw failure(`Unknown client type '${quoted(arg)}'`);
  }
  const kind = type === 'replica' ? 'slave' : type;
  return (one) => kind === (one.subscriptions ? 'pubsub' : one.kind);
}

function select(ctx: Context, filter: Filter): Client[] {
  return [...ctx.engine.clients.values()].filter(filter);
}

const list: Handler = (ctx, args, reply) => {
  const option = args.length > 3 ? keyword(args[2]) : '';
  let clients: Client[];
  if (args.length === 2) clients = select(ctx, () => true);
  else if (option === 'type' && args.length === 4) clients = select(ctx, typeFilter(args[3]));
  else if (option === 'id') {
    clients = args.slice(3).flatMap((id) => ctx.engine.clients.get(integer(id, 'Invalid client ID')) ?? []);
  } else throw syntaxError();
  reply.verbatim(clients.map((one) => describeClient(one, ctx.nowMs)).join(''));
};

function killFilter(ctx: Context, args: Args): Filter {
  const filters = new Map<string, Filter>([['skipme', (one) => one !== ctx.client]]);
  for (let index = 2; index < args.length; index += 2) {
    const word = index + 1 < args.length ? keyword(args[index]) : '';
    const value = args[index + 1];
    if (word === 'id') {
      const id = integerAtLeast(value, 1, 'client-id should be greater than 0');
      filters.set(word, (one) => one.id === id);
    } else if (word === 'type') filters.set(word, typeFilter(value));
    else if (word === 'addr') filters.set(word, (one) => one.link.address === value.text());
    else if (word === 'laddr') filters.set(word, (one) => one.link.localAddress === value.text());
    else if (word === 'user') {
      const user = ctx.engine.acl.find(value.text());
      if (!user) throw failure(`No such user '${quoted(value)}'`);
      filters.set(word, (one) => one.user === user);
    } else if (word === 'skipme') {
      const isSkipped = either(value, 'yes', 'no');
      filters.set(word, (one) => !isSkipped || one !== ctx.client);
    } else throw syntaxError();
  }
  return (one) => [...filters.values()].every((filter) => filter(one));
}

const kill: Handler = (ctx, args, reply) => {
  const isByAddress = args.length === 3;
  const filter: Filter = isByAddress ? (one) => one.link.address === args[2].text() : killFilter(ctx, args);
  // The host process's own store is not a connection that a client may cut.
  const victims = select(ctx, (one) => (!one.isTrusted || one.kind === 'master') && filter(one));
  if (!isByAddress) reply.integer(victims.length);
  else if (victims.length > 0) reply.ok();
  else throw failure('No such client');
  for (const victim of victims) victim.link.close();
};

const unblock: Handler = (ctx, args, reply) => {
  if (args.length > 4) throw wrongSubcommandArity(args);
  const reason = args.length === 4 ? keyword(args[3]) : 'timeout';
  if (reason !== 'timeout' && reason !== 'error')
    throw failure('CLIENT UNBLOCK reason should be TIMEOUT or ERROR');
  const suspension = ctx.engine.clients.get(integer(args[2]))?.suspension;
  suspension?.interrupt?.(reason === 'error' ? 'UNBLOCKED client unblocked via CLIENT UNBLOCK' : undefined);
  reply.integer(suspension?.interrupt ? 1 : 0);
};

const pause: Handler = (ctx, args, reply) => {
  if (args.length > 4) throw wrongSubcommandArity(args);
  const scope = args.length === 4 ? keyword(args[3]) : 'all';
  if (scope !== 'write' && scope !== 'all') throw failure('CLIENT PAUSE mode must be WRITE or ALL');
  ctx.engine.pause.begin(scope, wholeTimeoutMs(args[2], ctx.nowMs));
  reply.ok();
};

const setInfo: Handler = (ctx, args, reply) => {
  const attribute = keyword(args[2]);
  if (attribute !== 'lib-name' && attribute !== 'lib-ver')
    throw failure(`Unrecognized option '${quoted(args[2])}'`);
  const value = args[3].text();
  if (NOT_PLAIN.test(value)) throw failure(`${quoted(args[2])} ${PLAIN_RULE}`);
  ctx.client[attribute === 'lib-name' ? 'libraryName' : 'libraryVersion'] = value;
  reply.ok();
};

const setReplyMode: Handler = (ctx, args, reply) => {
  const mode = keyword(args[2]);
  if (mode === 'on' || mode === 'off') ctx.client.replyMode = mode;
  else if (mode !== 'skip') throw syntaxError();
  else if (ctx.client.replyMode !== 'off') ctx.client.replyMode = 'skip-next';
  if (mode === 'on') reply.ok();
};

export const client: Declaration = container('CLIENT', [
  command('ID', { arity: 2, flags: SESSION }, (ctx, _args, reply) => reply.integer(ctx.client.id)),

  command('INFO', { arity: 2, flags: SESSION }, (ctx, _args, reply) => {
    reply.verbatim(describeClient(ctx.client, ctx.nowMs));
  }),

  command('GETNAME', { arity: 2, flags: SESSION }, (ctx, _args, reply) => {
    if (ctx.client.name === '') reply.null();
    else reply.text(ctx.client.name);
  }),

  command('SETNAME name', { arity: 3, flags: SESSION }, (ctx, args, reply) => {
    ctx.client.name = checkedClientName(args[2]);
    reply.ok();
  }),

  command('NO-TOUCH ON|OFF', { arity: 3, flags: SESSION }, (ctx, args, reply) => {
    ctx.client.touchesKeys = either(args[2], 'off', 'on');
    reply.ok();
  }),

  command('NO-EVICT ON|OFF', { arity: 3, flags: ADMIN }, (ctx, args, reply) => {
    ctx.client.isEvictable = either(args[2], 'off', 'on');
    reply.ok();
  }),

  command('UNPAUSE', { arity: 2, flags: ADMIN }, (ctx, _args, reply) => {
    ctx.engine.pause.end();
    reply.ok();
  }),

  command('SETINFO LIB-NAME|LIB-VER value', { arity: 4, flags: SESSION }, setInfo),
  command('REPLY ON|OFF|SKIP', { arity: 3, flags: SESSION }, setReplyMode),
  command('LIST [TYPE type|ID id...]', { arity: -2, flags: ADMIN }, list),
  command('KILL address|(ID|TYPE|ADDR|LADDR|USER|SKIPME value)...', { arity: -3, flags: ADMIN }, kill),
  command('UNBLOCK id [TIMEOUT|ERROR]', { arity: -3, flags: ADMIN }, unblock),
  command('PAUSE ms [WRITE|ALL]', { arity: -3, flags: ADMIN }, pause),
  ...trackingCommands,
]);
