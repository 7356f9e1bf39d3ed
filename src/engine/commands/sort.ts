import { parseDouble } from '../../bytes/double.ts';
import { keyword } from '../../bytes/keyword.ts';
import { EMPTY_SLICE, Slice } from '../../bytes/slice.ts';
import type { Context } from '../context.ts';
import { failure, syntaxError, wrongType } from '../errors.ts';
import type { Entry } from '../keyspace/entry.ts';
import { itemsAt, lightestFirst, roomForWeights } from '../memory/ordering.ts';
import { ListValue } from '../types/list.ts';
import { SetValue } from '../types/set.ts';
import { SortedSetValue } from '../types/sorted-set.ts';
import { integer } from './arguments.ts';
import { command, GROW, READ, type Args, type Family, type Handler } from './command.ts';
import { checkItemCount } from './gathering.ts';
import { keyAt, type KeySpec } from './key-specs.ts';
import { SortPattern } from './sort-pattern.ts';

interface SortOptions {
  isDescending: boolean;
  isAlpha: boolean;
  /** BY had a pattern with no `*`. */
  keepsOrder: boolean;
  offset: number;
  /** Negative for all. */
  count: number;
  by: SortPattern | undefined;
  gets: SortPattern[];
  destination: Slice | undefined;
}

type Source = ListValue | SetValue | SortedSetValue;
/** What each element is sorted by. */
type Labels = readonly (Slice | undefined)[];

const LEAST_NORMAL_DOUBLE = 2 ** -1022;
/** As many as a double holds exactly. */
const WEIGHED_BYTES = 6;

function checkPatternAccess(ctx: Context, args: Args, option: string): void {
  if (ctx.client.user.readsEveryKey(ctx.engine.commands.find(args)!, args)) return;
  throw failure(`${option} option of SORT denied due to insufficient ACL permissions.`);
}

function parseOptions(ctx: Context, args: Args, mayStore: boolean): SortOptions {
  const options: SortOptions = {
    isDescending: false,
    isAlpha: false,
    keepsOrder: false,
    offset: 0,
    count: -1,
    by: undefined,
    gets: [],
    destination: undefined,
  };
  for (let index = 2; index < args.length; index++) {
    const word = keyword(args[index]);
    const wordsLeft = args.length - index - 1;
    if (word === 'asc' || word === 'desc') options.isDescending = word === 'desc';
    else if (word === 'alpha') options.isAlpha = true;
    else if (word === 'limit' && wordsLeft >= 2) {
      options.offset = integer(args[++index]);
      options.count = integer(args[++index]);
    } else if (word === 'store' && wordsLeft >= 1 && mayStore) options.destination = args[++index];
    else if (word === 'by' && wordsLeft >= 1) {
      options.by = new SortPattern(args[++index]);
      if (options.by.hasStar) checkPatternAccess(ctx, args, 'BY');
      else options.keepsOrder = true;
    } else if (word === 'get' && wordsLeft >= 1) {
      if (options.gets.length === 0) checkPatternAccess(ctx, args, 'GET');
      options.gets.push(new SortPattern(args[++index]));
    } else throw syntaxError();
  }
  return options;
}

function sourceOf(entry: Entry): Source {
  if (entry.type === ListValue.code) return new ListValue(entry);
  if (entry.type === SetValue.code) return new SetValue(entry);
  if (entry.type !== SortedSetValue.code) throw wrongType();
  const zset = new SortedSetValue(entry);
  // Redis leaves any sorted set that it has sorted as a skiplist.
  zset.expect(Infinity);
  return zset;
}

/** Elements in the order that they are stored in. A set has no reverse order. */
function elementsOf(source: Source, from: number, count: number, isReversed: boolean): Slice[] {
  const elements: Slice[] = [];
  if (count === 0) return elements;
  checkItemCount(count);
  const take = (element: Slice): void => void elements.push(element);
  if (source instanceof ListValue) {
    source.items.walk(isReversed ? source.size - 1 - from : from, count, isReversed, take);
  } else if (source instanceof SortedSetValue) {
    source.members.forRange(isReversed ? source.size - from - count : from, count, isReversed, take);
  } else {
    let position = 0;
    source.members.forEach((member) => {
      if (position++ >= from && elements.length < count) take(member);
    });
  }
  return elements;
}

/** C's `strtod`, which also takes leading spaces and an empty string, and stops at a zero byte. NaN if it fails. */
function numberIn(label: Slice): number {
  let value = parseDouble(label);
  if (value === undefined) {
    const [text] = label.text().split('\0', 1);
    value = text === '' ? 0 : parseDouble(Slice.fromText(text.replace(/^[\t-\r ]+/, '')));
  }
  return value === undefined || (value !== 0 && Math.abs(value) < LEAST_NORMAL_DOUBLE) ? NaN : value;
}

/** A missing label counts as 0. */
function numericWeights(labels: Labels, direction: number): Float64Array {
  const weights = roomForWeights(labels.length);
  for (let index = 0; index < labels.length; index++) {
    const label = labels[index];
    const weight = label ? numberIn(label) : 0;
    if (Number.isNaN(weight)) throw failure("One or more scores can't be converted into double");
    weights[index] = weight * direction;
  }
  return weights;
}

function sharedPrefixLength(labels: Labels): number {
  const model = labels.find((label) => label !== undefined) ?? EMPTY_SLICE;
  let length = model.length;
  for (const label of labels) {
    if (!label) continue;
    let same = 0;
    while (same < length && same < label.length && label.at(same) === model.at(same)) same++;
    length = same;
  }
  return length;
}

/** Numbers made of the first bytes in which labels differ, which settle most comparisons. A missing label is lowest. */
function alphaWeights(labels: Labels, direction: number): Float64Array {
  const from = sharedPrefixLength(labels);
  const weights = roomForWeights(labels.length);
  for (let index = 0; index < labels.length; index++) {
    const label = labels[index];
    let weight = label ? 0 : -1;
    for (let at = from; label && at < from + WEIGHED_BYTES; at++) {
      weight = weight * 256 + (at < label.length ? label.at(at) : 0);
    }
    weights[index] = weight * direction;
  }
  return weights;
}

/** The chosen elements, in order. `mustRepeat` keeps the order of a set's table from showing. */
function arrange(ctx: Context, source: Source, given: SortOptions, mustRepeat: boolean): Slice[] {
  const from = Math.min(Math.max(given.offset, 0), source.size) | 0;
  const count = Math.min(given.count < 0 ? Infinity : given.count, source.size - from) | 0;
  const isOrderHidden = source instanceof SetValue && mustRepeat;
  if (given.keepsOrder && !isOrderHidden) return elementsOf(source, from, count, given.isDescending);

  const by = given.keepsOrder ? undefined : given.by;
  const isAlpha = given.keepsOrder || given.isAlpha;
  const direction = given.isDescending ? -1 : 1;
  const elements = elementsOf(source, 0, source.size, false);
  const labels = by ? elements.map((element) => by.lookUp(ctx.db, element)) : elements;
  const weights = isAlpha ? alphaWeights(labels, direction) : numericWeights(labels, direction);
  const order = lightestFirst(weights, count === 0 ? 0 : from + count, (left, right) => {
    const byLabel = isAlpha ? (labels[left]?.compare(labels[right]!) ?? 0) : 0;
    const isSettled = byLabel !== 0 || (isAlpha && !isOrderHidden);
    return (isSettled ? byLabel : elements[left].compare(elements[right])) * direction;
  });
  return itemsAt(elements, order, from);
}

function sortCommand(mayStore: boolean): Handler {
  return (ctx, args, reply) => {
    const options = parseOptions(ctx, args, mayStore);
    const { gets, destination } = options;
    const entry = ctx.db.read(args[1]);
    const isInScript = ctx !== ctx.client.context;
    const elements = entry
      ? arrange(ctx, sourceOf(entry), options, isInScript || destination !== undefined)
      : [];
    const count = elements.length * Math.max(gets.length, 1);
    const list = destination && ctx.draft(ListValue);
    const emit = (value: Slice | undefined): void =>
      list ? list.insert(list.size, value ?? EMPTY_SLICE) : reply.bulkOrNull(value);
    if (list) reply.integer(count);
    else reply.array(count);
    for (const element of elements) {
      if (gets.length === 0) emit(element);
      for (const pattern of gets) emit(pattern.lookUp(ctx.db, element));
    }
    if (list) ctx.store(destination, list, 'sortstore');
  };
}

/** The key after the last STORE, passing over other options' words. */
function locateDestination(args: Args): number[] {
  let found: number[] = [];
  for (let index = 2; index < args.length - 1; index++) {
    const word = keyword(args[index]);
    if (word === 'store') found = [++index];
    else if (word === 'by' || word === 'get') index++;
    else if (word === 'limit') index += 2;
  }
  return found;
}

const OPTIONS = '[BY pattern] [LIMIT offset count] [GET pattern]... [ASC|DESC] [ALPHA]';
const categories = ['set', 'sortedset', 'list', 'dangerous'];
const reads: KeySpec[] = [
  keyAt(1, 'RO access'),
  { use: 'RO access', begin: 'unknown', extent: 'unknown', locate: () => [] },
];
const writes: KeySpec = { use: 'OW update', begin: 'unknown', extent: 'unknown', locate: locateDestination };

export const sort: Family = {
  group: 'generic',
  commands: [
    command(
      `SORT key ${OPTIONS} [STORE destination]`,
      { arity: -2, keys: [...reads, writes], flags: GROW, categories },
      sortCommand(true),
    ),
    command(
      `SORT_RO key ${OPTIONS}`,
      { arity: -2, keys: reads, flags: READ, categories },
      sortCommand(false),
    ),
  ],
};
