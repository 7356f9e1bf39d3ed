import { parseInt64 } from '../../bytes/integer.ts';
import { keyword } from '../../bytes/keyword.ts';
import type { Slice } from '../../bytes/slice.ts';

/** Redis's flags for a key: what the command does to it, then what of that needs permission. */
export type KeyUse = `${'RO' | 'RW' | 'OW' | 'RM' | 'not_key'}${string}`;

/** Where a run of keys stands among a command's words, as COMMAND INFO describes it. */
export interface KeySpec {
  readonly use: KeyUse;
  /** An index, or the word before the run, which is searched for from `from` (backward if that is negative). */
  readonly begin: number | { readonly keyword: string; readonly from: number } | 'unknown';
  /**
   * `last` is relative to the beginning, or to the end if negative. With `share`, only that fraction of the
   * remaining words are keys. `counted` means that the first word gives their number.
   */
  readonly extent:
    | { readonly last: number; readonly step: number; readonly share?: number }
    | 'counted'
    | 'unknown';
  /** For keys that the fields above cannot describe. */
  readonly locate?: (args: readonly Slice[]) => number[];
  /** With `variable_flags`: what one particular call does to the key. */
  readonly useIn?: (args: readonly Slice[]) => KeyUse;
}

export function keyAt(index: number, use: KeyUse): KeySpec {
  return { use, begin: index, extent: { last: 0, step: 1 } };
}

export function firstKey(use: KeyUse): KeySpec[] {
  return [keyAt(1, use)];
}

export function keysFrom(index: number, use: KeyUse, { last = -1, step = 1 } = {}): KeySpec {
  return { use, begin: index, extent: { last, step } };
}

/** The word at `index` says how many keys follow it. */
export function countedKeys(index: number, use: KeyUse): KeySpec {
  return { use, begin: index, extent: 'counted' };
}

/** The indexes of the keys, or undefined if the words do not fit the description. */
export function findKeys({ begin, extent, locate }: KeySpec, args: readonly Slice[]): number[] | undefined {
  if (locate || begin === 'unknown' || extent === 'unknown') return locate?.(args);
  let first = typeof begin === 'number' ? begin : findKeyword(begin.keyword, begin.from, args) + 1;
  if (first === 0) return [];
  // An open run may be empty, as in PFMERGE with no sources. The command's other keys still need permission.
  if (first >= args.length) return extent !== 'counted' && extent.last < 0 ? [] : undefined;

  let last: number;
  if (extent === 'counted') {
    const count = Number(parseInt64(args[first++]));
    if (!(count > 0)) return undefined;
    last = first + count - 1;
  } else if (extent.last >= 0) last = first + extent.last;
  else last = first + Math.floor((args.length - first) / (extent.share ?? 1)) + extent.last;
  if (last >= args.length) return undefined;

  const indexes: number[] = [];
  for (let index = first; index <= last; index += extent === 'counted' ? 1 : extent.step) indexes.push(index);
  return indexes;
}

function findKeyword(word: string, from: number, args: readonly Slice[]): number {
  const direction = Math.sign(from);
  for (
    let index = from > 0 ? from : args.length + from;
    index > 0 && index < args.length;
    index += direction
  ) {
    if (keyword(args[index]) === word.toLowerCase()) return index;
  }
  return -1;
}
