import { keyword } from '../../bytes/keyword.ts';
import type { Slice } from '../../bytes/slice.ts';
import type { Context } from '../context.ts';
import { failure, noSuchKey, syntaxError, type CommandError } from '../errors.ts';
import type { Entry } from '../keyspace/entry.ts';
import type { Ref } from '../memory/arena.ts';
import { checkHeapShare } from '../types/heap-share.ts';
import { command, FAST_READ, FAST_WRITE, GROW, READ, WRITE } from './command.ts';
import type { Args, Family, Handler } from './command.ts';
import { databaseAt } from './databases.ts';
import { expiryCommands } from './expiry.ts';
import { replyWithFound } from './gathering.ts';
import { firstKey, keyAt, keysFrom } from './key-specs.ts';
import { object } from './object.ts';
import { matcherFor, parseCursor, parseScanOptions, replyWithPage } from './scanning.ts';

const RANDOM_KEY_TRIES = 100;

function sameObject(): CommandError {
  return failure('source and destination objects are the same');
}

function countKeys(ctx: Context, args: Args, counts: (key: Slice) => unknown): number {
  ctx.db.table.warm(args, 1, args.length);
  let count = 0;
  for (let index = 1; index < args.length; index++) if (counts(args[index])) count++;
  return count;
}

const del: Handler = (ctx, args, reply) => {
  const removed = countKeys(ctx, args, (key) => {
    const entry = ctx.db.claim(key);
    if (!entry.exists) return false;
    ctx.remove(entry);
    return true;
  });
  reply.integer(removed);
};

/** The value goes with its deadline and its record of use. */
function transfer(source: Entry, target: Entry): void {
  target.takeValue(source, source.deadline);
  target.access = source.access;
  source.remove();
}

/** A key that RENAME or COPY replaces is announced as new, like one that was not there. */
function overwrite(target: Entry, write: () => void): void {
  const { db, key, exists } = target;
  write();
  if (exists) db.keyspace.report(db, key, 'new');
}

/** Returns whether the key was renamed. */
function rename(ctx: Context, args: Args, mayOverwrite: boolean): boolean {
  const source = ctx.db.claim(args[1]);
  if (!source.exists) throw noSuchKey();
  const target = ctx.db.claim(args[2]);
  if (args[1].equals(args[2]) || (target.exists && !mayOverwrite)) return false;
  overwrite(target, () => transfer(source, target));
  ctx.changedKey(source, 'rename_from');
  ctx.changedKey(target, 'rename_to');
  return true;
}

const move: Handler = (ctx, args, reply) => {
  const db = databaseAt(ctx, args[2]);
  if (db === ctx.db) throw sameObject();
  const source = ctx.db.claim(args[1]);
  const target = source.exists ? db.claim(args[1]) : undefined;
  if (!target || target.exists) return reply.integer(0);
  transfer(source, target);
  ctx.changedKey(source, 'move_from');
  ctx.changedKey(target, 'move_to');
  reply.integer(1);
};

const copy: Handler = (ctx, args, reply) => {
  let { db } = ctx;
  let mayOverwrite = false;
  for (let index = 3; index < args.length; index++) {
    const word = keyword(args[index]);
    if (word === 'replace') mayOverwrite = true;
    else if (word === 'db' && index + 1 < args.length) db = databaseAt(ctx, args[++index]);
    else throw syntaxError();
  }
  if (db === ctx.db && args[1].equals(args[2])) throw sameObject();
  const source = ctx.db.read(args[1]);
  const target = source && db.claim(args[2]);
  if (!target || (target.exists && !mayOverwrite)) return reply.integer(0);
  if (source.box) checkHeapShare(db.keyspace);
  overwrite(target, () => target.copyValue(source));
  ctx.changedKey(target, 'copy_to');
  reply.integer(1);
};

const keysMatching: Handler = (ctx, args, reply) => {
  const { db } = ctx;
  const matches = matcherFor(args[1]);
  replyWithFound<Ref>(
    (visit) =>
      db.table.forEach((ref) => {
        if (matches(db.table.nameOf(ref)) && !db.isOverdue(ref)) visit(ref);
      }),
    (count) => reply.array(count),
    (ref) => reply.bulk(db.table.nameOf(ref)),
  );
};

const scan: Handler = (ctx, args, reply) => {
  const { db } = ctx;
  const cursor = parseCursor(args[1]);
  const { count, type, matches } = parseScanOptions(args, 2, true);
  const refs: Ref[] = [];
  const next = db.table.scan(cursor, count, refs);
  const names: Slice[] = [];
  for (const ref of refs) {
    const name = db.table.nameOf(ref);
    if (!matches(name)) continue;
    if (db.isOverdue(ref)) db.locate(name.clone());
    else if (type === undefined || db.entryAt(ref).typeName === type) names.push(name);
  }
  replyWithPage(reply, next, names);
};

const randomKey: Handler = (ctx, _args, reply) => {
  const { db } = ctx;
  for (let kept = 0; db.size > 0;) {
    const ref = db.table.pick(ctx.engine.random);
    const { size } = db;
    // Where overdue keys may not be removed, and are all there is, one of them is as good an answer as any.
    if (!db.isOverdue(ref) || kept === RANDOM_KEY_TRIES) return reply.bulk(db.table.nameOf(ref));
    db.locate(db.table.nameOf(ref).clone());
    if (db.size === size) kept++;
  }
  reply.null();
};

const deleting = { arity: -2, keys: [keysFrom(1, 'RM delete')] };
const probing = { arity: -2, keys: [keysFrom(1, 'RO')], flags: FAST_READ };

export const keys: Family = {
  group: 'generic',
  category: 'keyspace',
  commands: [
    command('DEL key...', { ...deleting, flags: WRITE }, del),
    command('UNLINK key...', { ...deleting, flags: FAST_WRITE }, del),
    command('EXISTS key...', probing, (ctx, args, reply) =>
      reply.integer(countKeys(ctx, args, (key) => ctx.db.inspect(key))),
    ),

    command('TOUCH key...', probing, (ctx, args, reply) => {
      ctx.engine.keyspace.recordsAccess = true;
      reply.integer(countKeys(ctx, args, (key) => ctx.db.read(key)));
    }),

    command('TYPE key', { arity: 2, keys: firstKey('RO'), flags: FAST_READ }, (ctx, args, reply) => {
      reply.status(ctx.db.inspect(args[1])?.typeName ?? 'none');
    }),

    command(
      'RENAME key newkey',
      { arity: 3, keys: [keyAt(1, 'RW access delete'), keyAt(2, 'OW update')], flags: WRITE },
      (ctx, args, reply) => {
        rename(ctx, args, true);
        reply.ok();
      },
    ),

    command(
      'RENAMENX key newkey',
      { arity: 3, keys: [keyAt(1, 'RW access delete'), keyAt(2, 'OW insert')], flags: FAST_WRITE },
      (ctx, args, reply) => reply.integer(rename(ctx, args, false) ? 1 : 0),
    ),

    command(
      'COPY source destination [DB index] [REPLACE]',
      { arity: -3, keys: [keyAt(1, 'RO access'), keyAt(2, 'OW update')], flags: GROW },
      copy,
    ),

    command('MOVE key index', { arity: 3, keys: firstKey('RW access update'), flags: FAST_WRITE }, move),
    command('KEYS pattern', { arity: 2, flags: READ, categories: ['dangerous'] }, keysMatching),
    command('SCAN cursor [MATCH pattern] [COUNT count] [TYPE type]', { arity: -2, flags: READ }, scan),
    command('RANDOMKEY', { arity: 1, flags: READ }, randomKey),
    object,
    ...expiryCommands,
  ],
};
