import { totalmem } from 'node:os';
import { keyword } from '../../bytes/keyword.ts';
import type { Engine } from '../engine.ts';
import { syntaxError } from '../errors.ts';
import { integer } from './arguments.ts';
import { command, container, READ, type Declaration, type Handler } from './command.ts';
import { keyAt } from './key-specs.ts';
import { replyWith } from './structured-reply.ts';

/** A key's share of the table, which is between a half and four fifths full. */
const SLOT_BYTES = 12;
const DEADLINE_BYTES = 12;

function sizes(name: string, bytes: number): Record<string, string | number> {
  const unit = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const human = unit === 0 ? `${bytes}B` : `${(bytes / 1024 ** unit).toFixed(2)}${'BKMGT'[unit]}`;
  return { [name]: bytes, [`${name}_human`]: human };
}

/** The memory section of INFO. `used_memory` is the data alone: the process may be someone else's too. */
export function memoryInfo({
  keyspace,
  scripting,
  config: { settings },
}: Engine): Record<string, string | number> {
  const { arena, boxes, usedBytes } = keyspace;
  const rssBytes = process.memoryUsage.rss();
  return {
    ...sizes('used_memory', usedBytes),
    ...sizes('used_memory_rss', rssBytes),
    ...sizes('used_memory_peak', keyspace.notePeak()),
    allocator_allocated: arena.usedBytes,
    allocator_active: arena.heldBytes,
    ...sizes('total_system_memory', totalmem()),
    ...scripting.info(),
    ...sizes('maxmemory', settings.maxmemory),
    maxmemory_policy: settings['maxmemory-policy'],
    allocator_frag_ratio: (arena.heldBytes / arena.usedBytes).toFixed(2),
    allocator_frag_bytes: arena.heldBytes - arena.usedBytes,
    mem_fragmentation_ratio: (rssBytes / usedBytes).toFixed(2),
    mem_fragmentation_bytes: rssBytes - usedBytes,
    // Buffers are in no figure that eviction goes by, so nothing has to be left out of it.
    mem_not_counted_for_evict: 0,
    mem_allocator: 'redstart',
    lazyfree_pending_objects: boxes.pendingCount,
    lazyfreed_objects: boxes.freedLater,
  };
}

/** Sizes are counted as values change, so SAMPLES is checked and has nothing to do. */
const usage: Handler = (ctx, args, reply) => {
  for (let index = 3; index < args.length; index += 2) {
    const isSamples = keyword(args[index]) === 'samples' && index + 1 < args.length;
    if (!isSamples || integer(args[index + 1]) < 0) throw syntaxError();
  }
  const entry = ctx.db.locate(args[2]);
  if (entry.exists) reply.integer(entry.byteSize + SLOT_BYTES + (entry.isVolatile ? DEADLINE_BYTES : 0));
  else reply.null();
};

const stats: Handler = ({ engine: { keyspace } }, _args, reply) => {
  const { arena, usedBytes } = keyspace;
  const keyCount = keyspace.databases.reduce((count, db) => count + db.size, 0);
  replyWith(reply, {
    'peak.allocated': keyspace.notePeak(),
    'total.allocated': usedBytes,
    'keys.count': keyCount,
    'keys.bytes-per-key': keyCount === 0 ? 0 : Math.floor(usedBytes / keyCount),
    'dataset.bytes': usedBytes,
    'allocator.allocated': arena.usedBytes,
    'allocator.active': arena.heldBytes,
    'allocator-fragmentation.ratio': (sink) => sink.double(arena.heldBytes / arena.usedBytes),
    'allocator-fragmentation.bytes': arena.heldBytes - arena.usedBytes,
  });
};

const report: Handler = ({ engine: { keyspace } }, _args, reply) => {
  const { usedBytes, heldBytes } = keyspace.arena;
  reply.verbatim(`The data takes ${usedBytes} bytes, in pages of ${heldBytes} bytes in all.\n`);
};

export const memory: Declaration = container('MEMORY', [
  command('USAGE key [SAMPLES count]', { arity: -3, keys: [keyAt(2, 'RO')], flags: READ }, usage),
  command('STATS', { arity: 2, flags: [] }, stats),
  command('DOCTOR', { arity: 2, flags: [] }, report),
  command('MALLOC-STATS', { arity: 2, flags: [] }, report),

  command('PURGE', { arity: 2, flags: [] }, (ctx, _args, reply) => {
    ctx.engine.keyspace.compaction.start();
    reply.ok();
  }),
]);
