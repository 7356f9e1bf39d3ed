import { keyword } from '../../bytes/keyword.ts';
import { Slice } from '../../bytes/slice.ts';
import type { Context } from '../context.ts';
import { CommandError, failure, quoted } from '../errors.ts';
import { open } from '../keyspace/database.ts';
import type { Entry } from '../keyspace/entry.ts';
import { estimate } from '../types/hyperloglog-estimate.ts';
import { describeSparse, REGISTER_COUNT, Registers } from '../types/hyperloglog-registers.ts';
import { HyperLogLog } from '../types/hyperloglog.ts';
import { StringValue } from '../types/string.ts';
import { command, FAST_GROW, GROW, type Family, type Handler } from './command.ts';
import { firstKey, keyAt, keysFrom } from './key-specs.ts';

const union = new Registers();

function forFilling(entry: Entry): HyperLogLog {
  const sketch = entry.exists ? new HyperLogLog(open(entry, StringValue)) : HyperLogLog.create(entry);
  sketch.string.edit(0);
  return sketch;
}

/** Merges the keys into `union`, and returns whether any is dense. */
function unite(ctx: Context, keys: readonly Slice[]): boolean {
  let isAnyDense = false;
  union.clear();
  for (const key of keys) {
    const string = ctx.db.forRead(key, StringValue);
    if (!string) continue;
    const sketch = new HyperLogLog(string);
    sketch.mergeInto(union);
    isAnyDense ||= sketch.isDense;
  }
  return isAnyDense;
}

const pfadd: Handler = (ctx, args, reply) => {
  const entry = ctx.db.claim(args[1]);
  let hasChanged = !entry.exists;
  const sketch = forFilling(entry);
  let index = 2;
  try {
    for (; index < args.length; index++) if (sketch.add(args[index])) hasChanged = true;
  } finally {
    // Damage may show only halfway. The elements before it are in, and only they may be repeated.
    if (hasChanged) {
      sketch.outdateCount();
      ctx.changedKey(entry, 'pfadd');
      if (index < args.length) ctx.propagateAll(args.slice(0, index));
    }
  }
  reply.integer(hasChanged ? 1 : 0);
};

const pfcount: Handler = (ctx, args, reply) => {
  if (args.length > 2) {
    unite(ctx, args.slice(1));
    return reply.integer(estimate(union.histogram()));
  }
  const string = ctx.db.forRead(args[1], StringValue);
  const cached = string ? new HyperLogLog(string).cachedCount : 0;
  if (cached !== undefined) return reply.integer(cached);
  reply.integer(forFilling(ctx.db.claim(args[1])).recount());
  ctx.changedData();
};

const pfmerge: Handler = (ctx, args, reply) => {
  const isAnyDense = unite(ctx, args.slice(1));
  const sketch = forFilling(ctx.db.claim(args[1]));
  if (isAnyDense) sketch.makeDense();
  sketch.outdateCount();
  sketch.raiseTo(union);
  ctx.changed(sketch.string, 'pfadd');
  reply.ok();
};

const pfdebug: Handler = (ctx, args, reply) => {
  const entry = ctx.db.claim(args[2]);
  if (!entry.exists) throw failure('The specified key does not exist');
  const sketch = forFilling(entry);
  const wasDense = sketch.isDense;
  const action = keyword(args[1]);
  if (action === 'encoding') return reply.status(wasDense ? 'dense' : 'sparse');
  if (action === 'decode') {
    if (wasDense) throw failure('HLL encoding is not sparse');
    return reply.text(describeSparse(sketch.body));
  }
  if (action !== 'getreg' && action !== 'todense') {
    throw failure(`Unknown PFDEBUG subcommand '${quoted(args[1])}'`);
  }
  sketch.makeDense();
  if (!wasDense) ctx.changedData();
  if (action === 'todense') return reply.integer(wasDense ? 0 : 1);
  reply.array(REGISTER_COUNT);
  for (const value of sketch.unpacked().values) reply.integer(value);
};

const SELF_TEST_ELEMENTS = 100_000;
/** Six times the standard error. */
const SELF_TEST_TOLERANCE = (6 * 1.04) / Math.sqrt(REGISTER_COUNT);

/** Counts known elements in a value with no name, which passes from the sparse form to the dense. */
const pfselftest: Handler = (ctx, _args, reply) => {
  const sketch = HyperLogLog.create(ctx.draft(StringValue).entry);
  const element = Slice.of(Buffer.alloc(4));
  for (let count = 1, checkpoint = 1; count <= SELF_TEST_ELEMENTS; count++) {
    element.bytes.writeInt32LE(count);
    sketch.add(element);
    if (count < checkpoint) continue;
    checkpoint *= 10;
    const counted = Number(sketch.recount());
    const isRight =
      counted === estimate(sketch.unpacked().histogram()) &&
      Math.abs(counted - count) <= Math.ceil(count * SELF_TEST_TOLERANCE);
    if (!isRight) throw new CommandError(`TESTFAILED ${count} elements were counted as ${counted}`);
  }
  reply.ok();
};

export const hyperloglog: Family = {
  group: 'hyperloglog',
  category: 'hyperloglog',
  commands: [
    command('PFADD key [element...]', { arity: -2, keys: firstKey('RW insert'), flags: FAST_GROW }, pfadd),
    command(
      'PFCOUNT key...',
      { arity: -2, keys: [keysFrom(1, 'RW access')], flags: ['readonly', 'may_replicate'] },
      pfcount,
    ),
    command(
      'PFMERGE destination [key...]',
      { arity: -2, keys: [keyAt(1, 'RW access insert'), keysFrom(2, 'RO access')], flags: GROW },
      pfmerge,
    ),
    command(
      'PFDEBUG GETREG|DECODE|ENCODING|TODENSE key',
      { arity: 3, keys: [keyAt(2, 'RW access')], flags: [...GROW, 'admin'] },
      pfdebug,
    ),
    command('PFSELFTEST', { arity: 1, flags: ['admin'] }, pfselftest),
  ],
};
