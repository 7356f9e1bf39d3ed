// The two ends of a copy. A store can be either, and an RDB file has a class for each.

import type { Int64 } from '../bytes/integer.ts';

export interface Item {
  readonly key: Buffer;
  /** As DUMP gives it, in the format of whoever gave it. */
  readonly payload: Buffer;
  /** In milliseconds since 1970, by the clock of the end that has the key. */
  readonly deadline: Int64 | undefined;
}

/** Keys of one database, few enough to hold in memory. */
export interface Batch {
  readonly database: number;
  readonly items: readonly Item[];
}

export interface Library {
  readonly name: string;
  readonly source: Buffer;
}

/** `present`: the target has the same already. `exists`: it has something by that name, which was left alone. */
export type Outcome = 'copied' | 'present' | 'exists' | 'expired' | { readonly cause: string };

/** How the target's key stands to an item. `unreadable`: their bytes differ, in a format that only servers read. */
export type Likeness = 'same' | 'missing' | 'other content' | 'other TTL' | 'unreadable';

interface End {
  /** How far its clock is ahead of this machine's. */
  readonly clockAheadMs: number;
  /** Two ends that share one of these hold the very same data. */
  readonly identities: readonly string[];
  close(): Promise<void>;
}

export interface Source extends End {
  /** Whether a second pass shows what others have written since the first. */
  readonly isLive: boolean;
  /** For one that is not live: whether what it was read from has changed. */
  isOutdated(): Promise<boolean>;
  /** The number of keys in each database that has any. */
  keyCounts(): Promise<Map<number, number>>;
  /** Undefined if it will not say. */
  libraries(): Promise<Library[] | undefined>;
  /** It can be called again. A key may come more than once. */
  batches(databases: readonly number[]): AsyncIterable<Batch>;
}

export interface Target extends End {
  /** Rejects unless it has this database. */
  requireDatabase(database: number): Promise<void>;
  writeLibrary(library: Library): Promise<Outcome>;
  write(batch: Batch): Promise<Outcome[]>;
  /** Makes what was written last, and ready to compare. */
  finish(signal: AbortSignal): Promise<void>;
  compare(batch: Batch, toleranceMs: number): Promise<Likeness[]>;
  hasLibrary(library: Library): Promise<boolean>;
}

export function deadlinesAgree(
  one: Int64 | undefined,
  other: Int64 | undefined,
  toleranceMs: number,
): boolean {
  if (one === undefined || other === undefined) return one === other;
  const gapMs = BigInt(one) - BigInt(other);
  return -toleranceMs <= gapMs && gapMs <= toleranceMs;
}

export function hasPassed(deadline: Int64 | undefined, { clockAheadMs }: End): boolean {
  return deadline !== undefined && deadline <= Date.now() + clockAheadMs;
}
