import { integerSlice } from '../../bytes/integer.ts';
import { ALWAYS, command, type Family } from './command.ts';
import { config } from './config.ts';
import { info } from './info.ts';
import { introspection } from './introspection.ts';
import { memory } from './memory.ts';
import { switchedOff } from './switched-off.ts';

export const server: Family = {
  group: 'server',
  commands: [
    config,
    info,
    introspection,
    memory,
    ...switchedOff,

    command('TIME', { arity: 1, flags: [...ALWAYS, 'fast'] }, (ctx, _args, reply) => {
      const { nowUs } = ctx.engine.moment;
      reply.array(2);
      reply.bulk(integerSlice(Math.floor(nowUs / 1e6)));
      reply.bulk(integerSlice(nowUs % 1e6));
    }),
  ],
};
