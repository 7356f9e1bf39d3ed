import type { Reply } from '../../resp/reply.ts';
import { failure } from '../errors.ts';
import type { Access } from '../keyspace/access.ts';
import type { Entry } from '../keyspace/entry.ts';
import { valueOf } from '../types/index.ts';
import { command, container, READ, type Declaration } from './command.ts';
import { keyAt } from './key-specs.ts';

const SWITCHING_NOTE =
  'Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust.';

function inspection(name: string, answer: (entry: Entry, reply: Reply, access: Access) => void): Declaration {
  return command(`${name} key`, { arity: 3, keys: [keyAt(2, 'RO')], flags: READ }, (ctx, args, reply) => {
    const entry = ctx.db.inspect(args[2], false);
    if (entry) answer(entry, reply, ctx.engine.keyspace.access);
    else reply.null();
  });
}

export const object: Declaration = container('OBJECT', [
  inspection('ENCODING', (entry, reply) => reply.text(valueOf(entry).encodingName())),

  // No value is ever shared between keys.
  inspection('REFCOUNT', (_entry, reply) => reply.integer(1)),

  inspection('IDLETIME', (entry, reply, access) => {
    if (access.countsUses)
      throw failure(`An LFU maxmemory policy is selected, idle time not tracked. ${SWITCHING_NOTE}`);
    reply.integer(Math.floor(access.idleMs(entry.access) / 1000));
  }),

  inspection('FREQ', (entry, reply, access) => {
    if (!access.countsUses) {
      throw failure(
        `An LFU maxmemory policy is not selected, access frequency not tracked. ${SWITCHING_NOTE}`,
      );
    }
    reply.integer(access.frequency(entry.access));
  }),
]);
