/** The commands that add and remove a stream's entries. */
import type { Int64 } from '../../bytes/integer.ts';
import { keyword } from '../../bytes/keyword.ts';
import type { Slice } from '../../bytes/slice.ts';
import type { Context } from '../context.ts';
import { failure, noSuchKey, syntaxError, wrongArity } from '../errors.ts';
import type { Word } from '../journal.ts';
import { open } from '../keyspace/database.ts';
import { LARGEST_NODE_BYTES, totalLength, type Trim } from '../memory/stream-entries.ts';
import { ID_SEPARATOR, StreamId, type Uint64 } from '../memory/stream-id.ts';
import { checkHeapShare } from '../types/heap-share.ts';
import { StreamValue } from '../types/stream.ts';
import { exactInteger, integer } from './arguments.ts';
import {
  command,
  FAST_GROW,
  FAST_WRITE,
  WRITE,
  type Args,
  type Declaration,
  type Handler,
} from './command.ts';
import { firstKey } from './key-specs.ts';
import { exactId, isSymbol } from './stream-arguments.ts';

/** An approximate trim with no LIMIT removes at most this many full nodes, within these counts of entries. */
const NODES_PER_TRIM = 100;
const LIMIT_FOR_UNCOUNTED_NODES = 10_000;
const LARGEST_DEFAULT_LIMIT = 1_000_000;

/** An id in full, the milliseconds of one whose sequence is to be chosen, or nothing for `*`. */
type WantedId = StreamId | Uint64 | undefined;

interface Options {
  readonly trim: Trim | undefined;
  readonly mayCreate: boolean;
  readonly wantedId: WantedId;
  /** The index of XADD's first field. */
  readonly fieldsAt: number;
}

function amount(arg: Slice, option: string): number {
  const value = integer(arg);
  if (value < 0) throw failure(`The ${option} argument must be >= 0.`);
  return value;
}

function wantedIdOf(arg: Slice): WantedId {
  if (isSymbol(arg, '*')) return undefined;
  const starAt = arg.length - 1;
  const isOpen =
    starAt > 0 && isSymbol(arg.sub(starAt), '*') && arg.view().indexOf(ID_SEPARATOR) === starAt - 1;
  return isOpen ? exactId(arg.sub(0, starAt - 1)).ms : exactId(arg);
}

function defaultLimit(ctx: Context): number {
  const limit = NODES_PER_TRIM * ctx.engine.config.settings['stream-node-max-entries'];
  return Math.min(limit || LIMIT_FOR_UNCOUNTED_NODES, LARGEST_DEFAULT_LIMIT);
}

/** XADD's options end with its id. */
function readOptions(ctx: Context, args: Args, isAdding: boolean): Options {
  let threshold: number | StreamId | undefined;
  let limit: number | undefined;
  let wantedId: WantedId;
  let isApproximate = false;
  let mayCreate = true;
  let index = 2;
  for (; index < args.length; index++) {
    const word = keyword(args[index]);
    const following = args.length - 1 - index;
    if ((word === 'maxlen' || word === 'minid') && following > 0) {
      if (threshold !== undefined) {
        throw failure('syntax error, MAXLEN and MINID options at the same time are not compatible');
      }
      isApproximate = following > 1 && isSymbol(args[index + 1], '~');
      index += isApproximate || (following > 1 && isSymbol(args[index + 1], '=')) ? 2 : 1;
      threshold = word === 'maxlen' ? amount(args[index], 'MAXLEN') : exactId(args[index]);
    } else if (word === 'limit' && following > 0) limit = amount(args[++index], 'LIMIT');
    else if (!isAdding) throw syntaxError();
    else if (word === 'nomkstream') mayCreate = false;
    else {
      wantedId = wantedIdOf(args[index]);
      break;
    }
  }
  if (threshold === undefined) {
    if (limit) throw failure('syntax error, LIMIT cannot be used without specifying a trimming strategy');
    if (!isAdding) throw failure('syntax error, XTRIM must be called with a trimming strategy');
  }
  if (limit !== undefined && !isApproximate) {
    throw failure('syntax error, LIMIT cannot be used without the special ~ option');
  }
  limit = (limit ?? (isApproximate ? defaultLimit(ctx) : 0)) || Infinity;
  const trim = threshold === undefined ? undefined : { threshold, isApproximate, limit };
  return { trim, mayCreate, wantedId, fieldsAt: index + 1 };
}

/** The clock may stand behind the last id, and ids still rise. */
function chooseId(ctx: Context, lastId: StreamId, wanted: WantedId): StreamId {
  if (lastId.isMax) throw failure('The stream has exhausted the last possible ID, unable to add more items');
  if (wanted === undefined) return ctx.nowMs > lastId.ms ? new StreamId(ctx.nowMs, 0) : lastId.next()!;
  let id = typeof wanted === 'object' ? wanted : new StreamId(wanted, 0);
  if (wanted === lastId.ms && lastId.next()!.ms === wanted) id = lastId.next()!;
  if (lastId.isBefore(id)) return id;
  throw failure('The ID specified in XADD is equal or smaller than the target stream top item');
}

/** What a trim removes depends on where nodes end, so the journal gets the length that it left. */
function exactTrim(stream: StreamValue): Word[] {
  return ['MAXLEN', '=', stream.entries.length];
}

const xadd: Handler = (ctx, args, reply) => {
  const { trim, mayCreate, wantedId, fieldsAt } = readOptions(ctx, args, true);
  if (args.length - fieldsAt < 2 || (args.length - fieldsAt) % 2 === 1) throw wrongArity('xadd');
  if (typeof wantedId === 'object' && wantedId.isMin) {
    throw failure('The ID specified in XADD must be greater than 0-0');
  }
  const entry = ctx.db.claim(args[1]);
  const existing = entry.exists ? open(entry, StreamValue) : undefined;
  if (!existing && !mayCreate) return reply.null();
  const id = chooseId(ctx, existing?.data.lastId ?? StreamId.MIN, wantedId);
  if (totalLength(args, fieldsAt) > LARGEST_NODE_BYTES) throw failure('Elements are too large to be stored');
  if (!existing) checkHeapShare(ctx.engine.keyspace);
  const stream = existing ?? ctx.db.create(entry, StreamValue, false);
  try {
    stream.append(id, args, fieldsAt);
  } catch (error) {
    if (!existing) entry.remove();
    throw error;
  }
  if (!existing) ctx.changedKey(entry, 'new');
  ctx.changed(stream, 'xadd');
  const hasTrimmed = trim !== undefined && stream.entries.trim(trim) > 0;
  if (hasTrimmed) ctx.changed(stream, 'xtrim');
  const idText = id.slice();
  if (ctx.engine.journal.isFollowed) {
    ctx.propagateAll([
      'XADD',
      args[1],
      ...(hasTrimmed ? exactTrim(stream) : []),
      idText,
      ...args.slice(fieldsAt),
    ]);
  }
  reply.bulk(idText);
};

const xtrim: Handler = (ctx, args, reply) => {
  const { trim } = readOptions(ctx, args, false);
  const stream = ctx.db.forWrite(args[1], StreamValue);
  const removed = stream?.entries.trim(trim!) ?? 0;
  if (stream && removed > 0) {
    ctx.changed(stream, 'xtrim');
    ctx.propagateAs('XTRIM', args[1], ...exactTrim(stream));
  }
  reply.integer(removed);
};

const xdel: Handler = (ctx, args, reply) => {
  const stream = ctx.db.forWrite(args[1], StreamValue);
  if (!stream) return reply.integer(0);
  let removed = 0;
  for (const id of args.slice(2).map((arg) => exactId(arg))) if (stream.delete(id)) removed++;
  if (removed > 0) ctx.changed(stream, 'xdel');
  reply.integer(removed);
};

const xsetid: Handler = (ctx, args, reply) => {
  const id = exactId(args[2]);
  const tooSmall = 'The ID specified in XSETID is smaller than';
  let entriesAdded: Int64 | undefined;
  let maxDeletedId = StreamId.MIN;
  for (let index = 3; index < args.length; index += 2) {
    const word = index + 1 < args.length ? keyword(args[index]) : '';
    if (word === 'entriesadded') {
      entriesAdded = exactInteger(args[index + 1]);
      if (entriesAdded < 0) throw failure('entries_added must be positive');
    } else if (word === 'maxdeletedid') {
      maxDeletedId = exactId(args[index + 1]);
      if (id.isBefore(maxDeletedId)) throw failure(`${tooSmall} the provided max_deleted_entry_id`);
    } else throw syntaxError();
  }
  const stream = ctx.db.forWrite(args[1], StreamValue);
  if (!stream) throw noSuchKey();
  const { data, entries } = stream;
  if (id.isBefore(data.maxDeletedId)) throw failure(`${tooSmall} current max_deleted_entry_id`);
  const top = entries.upTo(StreamId.MAX);
  if (top && id.isBefore(top.id)) throw failure(`${tooSmall} the target stream top item`);
  if (entriesAdded !== undefined && entriesAdded < entries.length) {
    throw failure('The entries_added specified in XSETID is smaller than the target stream length');
  }
  data.lastId = id;
  data.entriesAdded = entriesAdded ?? data.entriesAdded;
  if (!maxDeletedId.isMin) data.maxDeletedId = maxDeletedId;
  ctx.changed(stream, 'xsetid');
  reply.ok();
};

const TRIM_SYNTAX = 'MAXLEN|MINID [=|~] threshold [LIMIT count]';
const updating = { keys: firstKey('RW update'), flags: FAST_GROW };
const deleting = firstKey('RW delete');

export const streamWriteCommands: Declaration[] = [
  command(
    `XADD key [NOMKSTREAM] [${TRIM_SYNTAX}] *|id field value [field value...]`,
    { ...updating, arity: -5 },
    xadd,
  ),
  command(`XTRIM key ${TRIM_SYNTAX}`, { arity: -4, keys: deleting, flags: WRITE }, xtrim),
  command('XDEL key id...', { arity: -3, keys: deleting, flags: FAST_WRITE }, xdel),
  command('XSETID key last-id [ENTRIESADDED count] [MAXDELETEDID id]', { ...updating, arity: -3 }, xsetid),
];
