import { Transaction } from '../clients/transaction.ts';
import { CommandError, failure } from '../errors.ts';
import { command, SESSION, type CommandSpec, type Family, type Handler } from './command.ts';
import { keysFrom } from './key-specs.ts';

const exec: Handler = (ctx, _args, reply) => {
  const { client, engine } = ctx;
  const { transaction } = client;
  if (!transaction) throw failure('EXEC without MULTI');
  const isIntact = engine.watches.areIntact(client);
  client.transaction = undefined;
  engine.watches.unwatchAll(client);
  if (transaction.isDoomed)
    throw new CommandError('EXECABORT Transaction discarded because of previous errors.');
  if (!isIntact) return reply.nullArray();

  reply.array(transaction.queued.length);
  ctx.mayBlock = false;
  for (const queued of transaction.queued) engine.dispatcher.run(ctx, queued.command, queued.args, reply);
  ctx.mayBlock = true;
};

const control: CommandSpec = { arity: 1, flags: [...SESSION, 'fast', 'allow_busy'], isNeverQueued: true };

export const transactions: Family = {
  group: 'transactions',
  category: 'transaction',
  commands: [
    command('MULTI', control, ({ client }, _args, reply) => {
      if (client.transaction) throw failure('MULTI calls can not be nested');
      client.transaction = new Transaction();
      reply.ok();
    }),

    command('EXEC', { ...control, flags: [...SESSION, 'skip_slowlog'] }, exec),

    command('DISCARD', control, ({ client, engine }, _args, reply) => {
      if (!client.transaction) throw failure('DISCARD without MULTI');
      client.transaction = undefined;
      engine.watches.unwatchAll(client);
      reply.ok();
    }),

    command(
      'WATCH key...',
      { ...control, arity: -2, keys: [keysFrom(1, 'RO')] },
      ({ client, engine, db }, args, reply) => {
        if (client.transaction) throw failure('WATCH inside MULTI is not allowed');
        for (const key of args.slice(1)) engine.watches.watch(client, db, key);
        reply.ok();
      },
    ),

    command('UNWATCH', { ...control, isNeverQueued: false }, ({ client, engine }, _args, reply) => {
      engine.watches.unwatchAll(client);
      reply.ok();
    }),
  ],
};
