/** Unions, intersections and differences of sorted sets. A plain set counts as one whose scores are all 1. */
import { keyword } from '../../bytes/keyword.ts';
import type { Slice } from '../../bytes/slice.ts';
import type { Context } from '../context.ts';
import { failure, syntaxError } from '../errors.ts';
import { open } from '../keyspace/database.ts';
import type { HashTable } from '../memory/hash-table.ts';
import { PairTable } from '../memory/pair-table.ts';
import type { RankVisitor } from '../memory/ranking.ts';
import { filled } from '../memory/region.ts';
import { addScore, scoreIn, setScoreIn } from '../memory/score-table.ts';
import { SetValue } from '../types/set.ts';
import { SortedSetValue } from '../types/sorted-set.ts';
import { tableOf } from '../types/warming.ts';
import { integer, integerAtLeast } from './arguments.ts';
import { command, GROW, READ, type Args, type Declaration } from './command.ts';
import { countedKeys, keyAt } from './key-specs.ts';
import { portableDouble } from './portable-floats.ts';
import { memberWriter } from './sorted-set-ranges.ts';

const SCAN_STEP = 128;
/** Copying a member costs about as much as so many lookups. */
const COPY_COST = 16;

interface Source {
  readonly size: number;
  readonly table: HashTable | undefined;
  weight: number;
  scoreOf(member: Slice): number | undefined;
  scan(cursor: number, visit: RankVisitor): number;
}

type Aggregate = (total: number, score: number) => number;

/** Infinities of opposite signs add up to zero. */
const AGGREGATES = new Map<string, Aggregate>([
  ['sum', (total, score) => orZero(total + score)],
  ['min', (total, score) => (score < total ? score : total)],
  ['max', (total, score) => (score > total ? score : total)],
]);

function orZero(score: number): number {
  return Number.isNaN(score) ? 0 : score;
}

function readSource(ctx: Context, key: Slice): Source {
  const entry = ctx.db.read(key);
  if (!entry) return { size: 0, table: undefined, weight: 1, scoreOf: () => undefined, scan: () => 0 };
  if (entry.type === SetValue.code) {
    const set = new SetValue(entry);
    return {
      size: set.size,
      table: tableOf(entry),
      weight: 1,
      scoreOf: (member) => (set.has(member) ? 1 : undefined),
      scan: (cursor, visit) => set.members.scan(cursor, SCAN_STEP, (member) => visit(member, 1)),
    };
  }
  const { members } = open(entry, SortedSetValue);
  return {
    size: members.size,
    table: tableOf(entry),
    weight: 1,
    scoreOf: (member) => members.scoreOf(member),
    scan: (cursor, visit) => members.scan(cursor, SCAN_STEP, visit),
  };
}

/** Visits the members of `source`, each of which is to be looked up in `other`. It stops soon after `isDone`. */
function walk(
  source: Source,
  other: HashTable | undefined,
  visit: RankVisitor,
  isDone?: () => boolean,
): void {
  let cursor = 0;
  do {
    const members: Slice[] = [];
    const scores: number[] = [];
    cursor = source.scan(cursor, (member, score) => {
      members.push(member);
      scores.push(score);
    });
    other?.warm(members, 0, members.length);
    for (let index = 0; index < members.length; index++) visit(members[index], scores[index]);
  } while (cursor !== 0 && !isDone?.());
}

interface Request {
  readonly sources: Source[];
  aggregate: Aggregate;
  showsScores: boolean;
  limit: number;
}

function parseRequest(
  ctx: Context,
  args: Args,
  countAt: number,
  name: string,
  options: readonly string[],
): Request {
  const count = integer(args[countAt]);
  if (count < 1) throw failure(`at least 1 input key is needed for '${name}' command`);
  const optionsAt = countAt + 1 + count;
  if (optionsAt > args.length) throw syntaxError();
  const sources = args.slice(countAt + 1, optionsAt).map((key) => readSource(ctx, key));
  const request: Request = {
    sources,
    aggregate: AGGREGATES.get('sum')!,
    showsScores: false,
    limit: Infinity,
  };
  for (let index = optionsAt; index < args.length; index++) {
    const word = keyword(args[index]);
    const following = args.length - index - 1;
    if (!options.includes(word)) throw syntaxError();
    if (word === 'withscores') request.showsScores = true;
    else if (word === 'weights' && following >= count) {
      for (const source of sources)
        source.weight = portableDouble(args, ++index, 'weight value is not a float');
    } else if (word === 'limit' && following > 0) {
      request.limit = integerAtLeast(args[++index], 0, "LIMIT can't be negative") || Infinity;
    } else if (word === 'aggregate' && following > 0 && AGGREGATES.has(keyword(args[index + 1]))) {
      request.aggregate = AGGREGATES.get(keyword(args[++index]))!;
    } else throw syntaxError();
  }
  return request;
}

/** Redis combines scores from the smallest input up, and with floats the order shows in the result. */
function smallestFirst(sources: readonly Source[]): Source[] {
  return sources.toSorted((left, right) => left.size - right.size);
}

function intersect({ sources, aggregate }: Request, visit: RankVisitor, isDone?: () => boolean): void {
  const [smallest, ...others] = smallestFirst(sources);
  const consider: RankVisitor = (member, score) => {
    let total = orZero(score * smallest.weight);
    for (const other of others) {
      const otherScore = other.scoreOf(member);
      if (otherScore === undefined) return;
      total = aggregate(total, otherScore * other.weight);
    }
    visit(member, total);
  };
  walk(smallest, others.at(0)?.table, consider, isDone);
}

/** Each fills a table of scores. The order comes afterwards, so that a member is put in its place only once. */
const OPERATIONS = {
  zinter(request: Request, { table }: PairTable): void {
    intersect(request, (member, score) => addScore(table, member, score));
  },

  zunion({ sources, aggregate }: Request, { table }: PairTable): void {
    const ordered = smallestFirst(sources);
    table.expect(ordered.at(-1)!.size + (ordered.at(-2)?.size ?? 0));
    for (const source of ordered) {
      walk(source, table, (member, score) => {
        const weighted = orZero(score * source.weight);
        const ref = table.find(member, table.hash(member));
        if (ref === 0) addScore(table, member, weighted);
        else setScoreIn(table, ref, aggregate(scoreIn(table, ref), weighted));
      });
    }
  },

  zdiff({ sources: [first, ...others] }: Request, result: PairTable): void {
    // Against many small sets, it is cheaper to take their members out of a copy.
    const isCopied =
      first.size * (others.length - COPY_COST) > others.reduce((sum, { size }) => sum + size, 0);
    walk(first, isCopied ? result.table : others.at(0)?.table, (member, score) => {
      if (isCopied || others.every((other) => other.scoreOf(member) === undefined))
        addScore(result.table, member, score);
    });
    if (isCopied) for (const other of others) walk(other, result.table, (member) => result.delete(member));
  },
};

function commandsFor(name: keyof typeof OPERATIONS): Declaration[] {
  const options = name === 'zdiff' ? [] : ['weights', 'aggregate'];
  const syntax = `numkeys key...${name === 'zdiff' ? '' : ' [WEIGHTS weight...] [AGGREGATE SUM|MIN|MAX]'}`;
  const compute = (ctx: Context, request: Request): SortedSetValue => {
    const result = ctx.draft(SortedSetValue);
    const { arena, random } = ctx.engine.keyspace;
    result.adopt(filled(new PairTable(arena, random), (scores) => OPERATIONS[name](request, scores)));
    return result;
  };
  return [
    command(
      `${name.toUpperCase()} ${syntax} [WITHSCORES]`,
      { arity: -3, keys: [countedKeys(1, 'RO access')], flags: READ },
      (ctx, args, reply) => {
        const request = parseRequest(ctx, args, 1, name, [...options, 'withscores']);
        const result = compute(ctx, request);
        result.members.forRange(0, result.size, false, memberWriter(reply, result.size, request.showsScores));
        result.entry.remove();
      },
    ),
    command(
      `${name.toUpperCase()}STORE destination ${syntax}`,
      { arity: -4, keys: [keyAt(1, 'OW update'), countedKeys(2, 'RO access')], flags: GROW },
      (ctx, args, reply) => {
        const result = compute(ctx, parseRequest(ctx, args, 2, `${name}store`, options));
        result.settle();
        reply.integer(result.size);
        ctx.store(args[1], result, `${name}store`);
      },
    ),
  ];
}

export const sortedSetAlgebraCommands: Declaration[] = [
  ...commandsFor('zunion'),
  ...commandsFor('zinter'),
  ...commandsFor('zdiff'),

  command(
    'ZINTERCARD numkeys key... [LIMIT limit]',
    { arity: -3, keys: [countedKeys(1, 'RO access')], flags: READ },
    (ctx, args, reply) => {
      const request = parseRequest(ctx, args, 1, 'zintercard', ['limit']);
      let count = 0;
      intersect(
        request,
        () => count++,
        () => count >= request.limit,
      );
      reply.integer(Math.min(count, request.limit));
    },
  ),
];
