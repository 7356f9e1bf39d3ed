import { keyword } from '../../bytes/keyword.ts';
import type { Slice } from '../../bytes/slice.ts';
import type { Reply } from '../../resp/reply.ts';
import type { Context } from '../context.ts';
import { failure, syntaxError } from '../errors.ts';
import { SetValue } from '../types/set.ts';
import { warmMembers } from '../types/warming.ts';
import { integerAtLeast } from './arguments.ts';
import { command, GROW, READ, type Args, type Declaration, type Handler } from './command.ts';
import { replyWithFound } from './gathering.ts';
import { countedKeys, keyAt, keysFrom, type KeyUse } from './key-specs.ts';

const SCAN_STEP = 128;

/** Fills an empty set with the result. */
type Operation = (sets: readonly (SetValue | undefined)[], result: SetValue) => void;

/** Visits the members of `set`, each of which is to be looked up in `other`. It stops soon after `isDone`. */
function walk(
  set: SetValue,
  other: SetValue | undefined,
  visit: (member: Slice) => void,
  isDone?: () => boolean,
): void {
  let cursor = 0;
  do {
    const members: Slice[] = [];
    cursor = set.members.scan(cursor, SCAN_STEP, (member) => members.push(member));
    warmMembers(other, members, 0);
    for (const member of members) visit(member);
  } while (cursor !== 0 && !isDone?.());
}

function intersect(
  sets: readonly (SetValue | undefined)[],
  visit: (member: Slice) => void,
  isDone?: () => boolean,
): void {
  if (sets.includes(undefined)) return;
  const [smallest, ...others] = (sets as SetValue[]).toSorted((left, right) => left.size - right.size);
  const consider = (member: Slice): void => {
    for (const other of others) if (!other.has(member)) return;
    visit(member);
  };
  walk(smallest, others[0], consider, isDone);
}

const meet: Operation = (sets, result) => {
  // Integers are sorted only if the result holds nothing else, so a small source is looked through first.
  if (sets.some((set) => set?.encodingName() === 'listpack')) {
    intersect(sets, (member) => result.expect(member, 1));
  }
  intersect(sets, (member) => result.add(member));
};

const unite: Operation = (sets, result) => {
  for (const set of sets)
    if (set && !result.takeCopyOf(set)) walk(set, result, (member) => result.add(member));
};

/** Against many small sets, it is cheaper to take their members out of a copy than to look each one up. */
function isWorthCopying(first: SetValue, others: readonly SetValue[]): boolean {
  const lookups = Math.floor((first.size * (others.length + 1)) / 2);
  return lookups > others.reduce((total, set) => total + set.size, first.size);
}

function differ(first: SetValue, others: readonly SetValue[], visit: (member: Slice) => void): void {
  walk(first, others[0], (member) => {
    for (const other of others) if (other.has(member)) return;
    visit(member);
  });
}

const subtract: Operation = ([first, ...rest], result) => {
  if (!first) return;
  const others = rest.filter((set) => set !== undefined);
  if (!isWorthCopying(first, others)) return differ(first, others, (member) => result.add(member));
  unite([first], result);
  for (const other of others) other.members.forEach((member) => result.members.delete(member));
};

function readSets(ctx: Context, keys: Args): (SetValue | undefined)[] {
  return keys.map((key) => ctx.db.forRead(key, SetValue));
}

function build(ctx: Context, operation: Operation, sets: readonly (SetValue | undefined)[]): SetValue {
  const result = ctx.draft(SetValue);
  operation(sets, result);
  return result;
}

function show(result: SetValue, reply: Reply): void {
  reply.set(result.size);
  result.members.forEach((member) => reply.bulk(member));
  result.entry.remove();
}

const sinter: Handler = (ctx, args, reply) => {
  const sets = readSets(ctx, args.slice(1));
  replyWithFound<Slice>(
    (visit) => intersect(sets, visit),
    (count) => reply.set(count),
    (member) => reply.bulk(member),
  );
};

const sunion: Handler = (ctx, args, reply) => show(build(ctx, unite, readSets(ctx, args.slice(1))), reply);

const sdiff: Handler = (ctx, args, reply) => {
  const sets = readSets(ctx, args.slice(1));
  const [first] = sets;
  const others = sets.slice(1).filter((set) => set !== undefined);
  if (!first || isWorthCopying(first, others)) return show(build(ctx, subtract, sets), reply);
  // Only a small result has to be made into a set, for the order that this gives it.
  let small: SetValue | undefined;
  replyWithFound<Slice>(
    (visit) => differ(first, others, visit),
    (count) => (count > first.mostPacked ? reply.set(count) : (small = ctx.draft(SetValue))),
    (member) => (small ? small.add(member) : reply.bulk(member)),
  );
  if (small) show(small, reply);
};

function storeCommand(
  event: 'sinterstore' | 'sunionstore' | 'sdiffstore',
  use: KeyUse,
  operation: Operation,
): Declaration {
  return command(
    `${event.toUpperCase()} destination key...`,
    { arity: -3, keys: [keyAt(1, use), keysFrom(2, 'RO access')], flags: GROW },
    (ctx, args, reply) => {
      const result = build(ctx, operation, readSets(ctx, args.slice(2)));
      reply.integer(result.size);
      ctx.store(args[1], result, event);
    },
  );
}

const sintercard: Handler = (ctx, args, reply) => {
  const keyCount = integerAtLeast(args[1], 1, 'numkeys should be greater than 0');
  if (keyCount > args.length - 2) throw failure("Number of keys can't be greater than number of args");
  let limit = Infinity;
  for (let index = 2 + keyCount; index < args.length; index += 2) {
    if (keyword(args[index]) !== 'limit' || index + 1 === args.length) throw syntaxError();
    limit = integerAtLeast(args[index + 1], 0, "LIMIT can't be negative") || Infinity;
  }
  let count = 0;
  intersect(
    readSets(ctx, args.slice(2, 2 + keyCount)),
    () => count++,
    () => count >= limit,
  );
  reply.integer(Math.min(count, limit));
};

const reading = { arity: -2, keys: [keysFrom(1, 'RO access')], flags: READ };

export const setAlgebraCommands: Declaration[] = [
  command('SINTER key...', reading, sinter),
  command('SUNION key...', reading, sunion),
  command('SDIFF key...', reading, sdiff),
  storeCommand('sinterstore', 'RW update', meet),
  storeCommand('sunionstore', 'OW update', unite),
  storeCommand('sdiffstore', 'OW update', subtract),
  command(
    'SINTERCARD numkeys key... [LIMIT limit]',
    { arity: -3, keys: [countedKeys(1, 'RO access')], flags: READ },
    sintercard,
  ),
];
