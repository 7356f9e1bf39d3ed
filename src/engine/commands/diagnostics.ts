import { keyword } from '../../bytes/keyword.ts';
import { failure, wrongSubcommandArity } from '../errors.ts';
import { REDIS_VERSION } from '../version.ts';
import { integer, integerAtLeast } from './arguments.ts';
import { ADMIN, ALWAYS, command, container, FAST_READ } from './command.ts';
import type { Family, Flag, Handler } from './command.ts';
import { latency } from './latency.ts';
import { replyWith } from './structured-reply.ts';

const DEFAULT_SLOWLOG_COUNT = 10;
const SLOWLOG: readonly Flag[] = ['admin', ...ALWAYS];

const getSlowCalls: Handler = (ctx, args, reply) => {
  if (args.length > 3) throw wrongSubcommandArity(args);
  const count =
    args.length === 3
      ? integerAtLeast(args[2], -1, 'count should be greater than or equal to -1')
      : DEFAULT_SLOWLOG_COUNT;
  replyWith(reply, ctx.engine.timings.slowCalls.toReversed().slice(0, count < 0 ? undefined : count));
};

const monitor: Handler = ({ client, engine, mayBlock }, _args, reply) => {
  if (!mayBlock) throw failure("MONITOR isn't allowed for DENY BLOCKING client");
  if (client.isTrusted) throw failure('MONITOR needs a connection of its own, to a server');
  // As in Redis, a client that already monitors gets no answer.
  if (!client.isMonitor) reply.ok();
  engine.monitors.set(client, true);
};

export const diagnostics: Family = {
  group: 'server',
  commands: [
    command('MONITOR', { arity: 1, flags: ADMIN }, monitor),
    latency,

    container('SLOWLOG', [
      command('GET [count]', { arity: -2, flags: SLOWLOG }, getSlowCalls),

      command('LEN', { arity: 2, flags: SLOWLOG }, (ctx, _args, reply) => {
        reply.integer(ctx.engine.timings.slowCalls.length);
      }),

      command('RESET', { arity: 2, flags: SLOWLOG }, (ctx, _args, reply) => {
        ctx.engine.timings.slowCalls.length = 0;
        reply.ok();
      }),
    ]),

    command('LOLWUT [VERSION version]', { arity: -1, flags: FAST_READ }, (_ctx, args, reply) => {
      if (args.length > 2 && keyword(args[1]) === 'version') integer(args[2]);
      reply.verbatim(`Redis ver. ${REDIS_VERSION}\n`);
    }),
  ],
};
