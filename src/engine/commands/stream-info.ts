/** XINFO: a stream, its groups and their consumers, described. */
import { keyword } from '../../bytes/keyword.ts';
import type { Context } from '../context.ts';
import { noSuchKey, wrongSubcommandArity } from '../errors.ts';
import type { StreamCursor } from '../memory/stream-entries.ts';
import type { Consumer, Group } from '../memory/stream-group.ts';
import { StreamId } from '../memory/stream-id.ts';
import type { Stream } from '../memory/stream.ts';
import { lagOf } from '../types/stream-progress.ts';
import { StreamValue } from '../types/stream.ts';
import { integer } from './arguments.ts';
import { command, container, READ, type Args, type Declaration, type Handler } from './command.ts';
import { keyAt } from './key-specs.ts';
import { groupOf } from './stream-consumption.ts';
import { writeEntry, writeRange } from './stream-replies.ts';
import { replyWith, type Fields, type Structured } from './structured-reply.ts';

const DEFAULT_FULL_COUNT = 10;

function existingStream(ctx: Context, args: Args): StreamValue {
  const stream = ctx.db.forRead(args[2], StreamValue);
  if (!stream) throw noSuchKey();
  return stream;
}

function position(stream: Stream, group: Group): Fields {
  return {
    'last-delivered-id': group.lastDeliveredId.toString(),
    'entries-read': group.entriesRead ?? null,
    lag: lagOf(stream, group) ?? null,
  };
}

/** A consumer's own list leaves out its name. */
function pendingList(group: Group, most: number, owner?: Consumer): Fields {
  const { pendingCount } = owner ?? group;
  return {
    'pel-count': pendingCount,
    pending(reply) {
      let left = Math.min(pendingCount, most);
      reply.array(left);
      for (const { id, consumer, deliveredAtMs, deliveryCount } of group.pending(StreamId.MIN, owner)) {
        if (left-- === 0) break;
        replyWith(reply, [id.toString(), ...(owner ? [] : [consumer.name]), deliveredAtMs, deliveryCount]);
      }
    },
  };
}

function inFull(stream: Stream, most: number): Fields {
  return {
    entries: (reply) => writeRange(reply, stream.entries.from(StreamId.MIN), StreamId.MAX, most),
    groups: stream.groups().map((group) => ({
      name: group.name,
      ...position(stream, group),
      ...pendingList(group, most),
      consumers: group.consumers().map((consumer) => ({
        name: consumer.name,
        'seen-time': consumer.seenAtMs,
        'active-time': consumer.activeAtMs,
        ...pendingList(group, most, consumer),
      })),
    })),
  };
}

function entryOrNull(cursor: StreamCursor | undefined): Structured {
  return cursor ? (reply) => writeEntry(reply, cursor) : null;
}

function inBrief({ groupCount, entries }: Stream): Fields {
  return {
    groups: groupCount,
    'first-entry': entryOrNull(entries.from(StreamId.MIN)),
    'last-entry': entryOrNull(entries.upTo(StreamId.MAX)),
  };
}

/** How many items of each list FULL shows. */
function fullCount(args: Args): number {
  const hasCount = args.length === 6 && keyword(args[4]) === 'count';
  if (keyword(args[3]) !== 'full' || (args.length > 4 && !hasCount)) throw wrongSubcommandArity(args);
  const count = hasCount ? integer(args[5]) : -1;
  return count < 0 ? DEFAULT_FULL_COUNT : count || Infinity;
}

const describeStream: Handler = (ctx, args, reply) => {
  const { data, entries } = existingStream(ctx, args);
  replyWith(reply, {
    length: entries.length,
    'radix-tree-keys': entries.nodes.count,
    // The index is no radix tree. It is given as a root with a leaf for each node.
    'radix-tree-nodes': entries.nodes.count + 1,
    'last-generated-id': data.lastId.toString(),
    'max-deleted-entry-id': data.maxDeletedId.toString(),
    'entries-added': data.entriesAdded,
    'recorded-first-entry-id': data.firstId.toString(),
    ...(args.length > 3 ? inFull(data, fullCount(args)) : inBrief(data)),
  });
};

const describeGroups: Handler = (ctx, args, reply) => {
  const { data } = existingStream(ctx, args);
  const groups = data.groups().map((group) => ({
    name: group.name,
    consumers: group.consumerCount,
    pending: group.pendingCount,
    ...position(data, group),
  }));
  replyWith(reply, groups);
};

const describeConsumers: Handler = (ctx, args, reply) => {
  const group = groupOf(existingStream(ctx, args), args[3]);
  const consumers = group.consumers().map(({ name, pendingCount, seenAtMs, activeAtMs }) => ({
    name,
    pending: pendingCount,
    idle: Math.max(ctx.nowMs - seenAtMs, 0),
    inactive: activeAtMs < 0 ? -1 : Math.max(ctx.nowMs - activeAtMs, 0),
  }));
  replyWith(reply, consumers);
};

const reading = { keys: [keyAt(2, 'RO access')], flags: READ };

export const xinfo: Declaration = container('XINFO', [
  command('STREAM key [FULL [COUNT count]]', { ...reading, arity: -3 }, describeStream),
  command('GROUPS key', { ...reading, arity: 3 }, describeGroups),
  command('CONSUMERS key group', { ...reading, arity: 4 }, describeConsumers),
]);
