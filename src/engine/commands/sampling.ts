/** What HRANDFIELD, SRANDMEMBER, SPOP and ZRANDMEMBER share. */
import { hash } from 'node:crypto';
import { INT64_MAX, type Int64 } from '../../bytes/integer.ts';
import { keyword } from '../../bytes/keyword.ts';
import type { Slice } from '../../bytes/slice.ts';
import { failure, syntaxError } from '../errors.ts';
import type { Random } from '../memory/random.ts';
import { exactInteger, integerBetween } from './arguments.ts';
import type { Args } from './command.ts';
import { MOST_GATHERED } from './gathering.ts';

/** A negative count makes a reply of any size out of one member, so it has a limit of its own. */
const MOST_REPEATS = 10_000_000;
/** Picking from a packed collection walks it, so a small one is listed once instead. */
const SMALL = 512;
/** A member this long is remembered by its digest. */
const DIGEST_BYTES = 64;

type Visitor<Detail> = (member: Slice, detail: Detail) => void;

export interface Population<Detail> {
  readonly size: number;
  scan(cursor: number, count: number, visit: Visitor<Detail>): number;
  pick(random: Random, visit: Visitor<Detail>): void;
}

function isPastHalfRange(count: Int64): boolean {
  return count > INT64_MAX / 2n || count < -INT64_MAX / 2n;
}

/** Reads `count [option]`, where `option` asks for each member's value or score too. */
export function parseSampleSize(args: Args, option?: string): { count: number; hasDetails: boolean } {
  const count = integerBetween(args[2], -INT64_MAX, INT64_MAX);
  const hasDetails = args.length > 3;
  if (args.length > 4 || (hasDetails && keyword(args[3]) !== option)) throw syntaxError();
  if (hasDetails && isPastHalfRange(exactInteger(args[2]))) throw failure('value is out of range');
  return { count, hasDetails };
}

/** How many members `sample` will give. */
export function sampleSize(size: number, count: number): number {
  if (-count > MOST_REPEATS)
    throw failure(`value is out of range, a negative count goes down to -${MOST_REPEATS}`);
  return count < 0 ? -count : Math.min(count, size);
}

/** How many members to pass before the next one that is taken, so that every sample is as likely (Vitter's method A). */
function gapBefore(wanted: number, unseen: number, random: Random): number {
  if (wanted === 0) return unseen;
  const threshold = random.fraction();
  let gap = 0;
  for (let chance = 1 - wanted / unseen; chance > threshold; chance *= 1 - wanted / (unseen - gap)) gap++;
  return gap;
}

/** Visits `count` different members, or all there are. With a negative count, members may repeat. */
export function sample<Detail>(
  population: Population<Detail>,
  random: Random,
  count: number,
  visit: Visitor<Detail>,
): void {
  const { size } = population;
  let wanted = sampleSize(size, count);
  if (count < 0 && size <= SMALL && wanted > 4) {
    const listed: [Slice, Detail][] = [];
    population.scan(0, Infinity, (member, detail) => listed.push([member, detail]));
    for (; wanted > 0; wanted--) visit(...listed[random.below(size)]);
  } else if (count < 0 || wanted === 1) {
    for (; wanted > 0; wanted--) population.pick(random, visit);
  } else if (size <= SMALL || wanted * 8 > size || wanted > MOST_GATHERED) {
    let unseen = size;
    let gap = gapBefore(wanted, unseen, random);
    const consider: Visitor<Detail> = (member, detail) => {
      unseen--;
      if (gap-- > 0) return;
      gap = gapBefore(--wanted, unseen, random);
      visit(member, detail);
    };
    let cursor = 0;
    do cursor = population.scan(cursor, SMALL, consider);
    while (cursor !== 0 && wanted > 0);
  } else {
    const seen = new Set<string>();
    const consider: Visitor<Detail> = (member, detail) => {
      const name = member.length < DIGEST_BYTES ? member.text() : hash('sha256', member.view());
      if (seen.size < seen.add(name).size) visit(member, detail);
    };
    while (seen.size < wanted) population.pick(random, consider);
  }
}
