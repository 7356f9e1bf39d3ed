import { matchesGlob } from '../../bytes/glob.ts';
import { Slice } from '../../bytes/slice.ts';
import type { Reply } from '../../resp/reply.ts';
import type { Client } from '../clients/client.ts';
import type { SubscriptionKind } from '../clients/pubsub.ts';
import { failure, wrongSubcommandArity } from '../errors.ts';
import { ALWAYS, command, container, SESSION, type Declaration, type Family, type Flag } from './command.ts';
import { firstKey, keysFrom } from './key-specs.ts';

function confirm(
  reply: Reply,
  { subscriptions }: Client,
  kind: SubscriptionKind,
  action: string,
  name?: string,
): void {
  reply.push(3);
  reply.text(action);
  if (name === undefined) reply.null();
  else reply.text(name);
  if (!subscriptions) reply.integer(0);
  else if (kind === 'shard') reply.integer(subscriptions.shard.size);
  else reply.integer(subscriptions.channel.size + subscriptions.pattern.size);
}

function subscriptionCommands(prefix: string, kind: SubscriptionKind): Declaration[] {
  const subscribe = `${prefix}subscribe`;
  const unsubscribe = `${prefix}unsubscribe`;
  const operand = kind === 'pattern' ? 'pattern...' : 'channel...';
  const spec = {
    flags: ['pubsub', ...SESSION] as const,
    keys: kind === 'shard' ? [keysFrom(1, 'not_key')] : [],
    isForSubscribers: true,
  };
  return [
    command(`${subscribe.toUpperCase()} ${operand}`, { ...spec, arity: -2 }, (ctx, args, reply) => {
      if (kind === 'shard' && !ctx.mayBlock)
        throw failure("SSUBSCRIBE isn't allowed for a DENY BLOCKING client");
      for (const name of args.slice(1).map((arg) => arg.text())) {
        ctx.engine.pubsub.subscribe(ctx.client, kind, name);
        confirm(reply, ctx.client, kind, subscribe, name);
      }
    }),

    command(
      `${unsubscribe.toUpperCase()} [${operand}]`,
      { ...spec, arity: -1 },
      ({ client, engine }, args, reply) => {
        const names =
          args.length > 1
            ? args.slice(1).map((arg) => arg.text())
            : [...(client.subscriptions?.[kind] ?? [])];
        if (names.length === 0) confirm(reply, client, kind, unsubscribe);
        for (const name of names) {
          engine.pubsub.unsubscribe(client, kind, name);
          confirm(reply, client, kind, unsubscribe, name);
        }
      },
    ),
  ];
}

const INSPECTING: readonly Flag[] = ['pubsub', ...ALWAYS];
const PUBLISHING: readonly Flag[] = [...INSPECTING, 'fast', 'may_replicate'];

function inspectionCommands(prefix: string, kind: SubscriptionKind): Declaration[] {
  return [
    command(`${prefix}CHANNELS [pattern]`, { arity: -2, flags: INSPECTING }, (ctx, args, reply) => {
      if (args.length > 3) throw wrongSubcommandArity(args);
      const names = Array.from(ctx.engine.pubsub.subscribers[kind].entries(), ([name]) =>
        Slice.fromText(name),
      );
      reply.bulks(names.filter((name) => args.length === 2 || matchesGlob(args[2], name)));
    }),

    command(`${prefix}NUMSUB [channel...]`, { arity: -2, flags: INSPECTING }, (ctx, args, reply) => {
      reply.array((args.length - 2) * 2);
      for (const channel of args.slice(2)) {
        reply.bulk(channel);
        reply.integer(ctx.engine.pubsub.subscribers[kind].get(channel.text())?.size ?? 0);
      }
    }),
  ];
}

export const pubsub: Family = {
  group: 'pubsub',
  commands: [
    ...subscriptionCommands('', 'channel'),
    ...subscriptionCommands('p', 'pattern'),
    ...subscriptionCommands('s', 'shard'),

    command('PUBLISH channel message', { arity: 3, flags: PUBLISHING }, (ctx, args, reply) => {
      ctx.engine.journal.appendMessage(args);
      reply.integer(ctx.engine.pubsub.publish(args[1], args[2]));
    }),

    command(
      'SPUBLISH channel message',
      { arity: 3, keys: firstKey('not_key'), flags: PUBLISHING },
      (ctx, args, reply) => {
        ctx.engine.journal.appendMessage(args);
        reply.integer(ctx.engine.pubsub.publishToShard(args[1], args[2]));
      },
    ),

    container('PUBSUB', [
      ...inspectionCommands('', 'channel'),
      ...inspectionCommands('SHARD', 'shard'),
      command('NUMPAT', { arity: 2, flags: INSPECTING }, (ctx, _args, reply) => {
        reply.integer(ctx.engine.pubsub.subscribers.pattern.size);
      }),
    ]),
  ],
};
