// The items that callers ask one filter about in the same turn travel as one script call, so that its keys are sent
// and its head is read once for all of them.

import { bloomHash } from '../../core/bloom.ts';
import { idText } from '../../core/keys.ts';
import type { Hash64 } from '../../core/murmur64.ts';
import { encodeItems } from './blocks.ts';
import type { FilterKeys } from './scripts.ts';

export const PARCEL_ITEMS = 512;
/** Several small parcels can overlap, so that the server works on one while this process makes the next. */
const MOST_JOINED = 128;
/** A parcel has the deadline of its first item, so one that has had to wait takes no more. */
const OPEN_MS = 20;

/** Holds the UTF-8 of the longest id. */
let scratch: Buffer | undefined;

export function hashItem(item: unknown): Hash64 {
  const text = idText('An item', item);
  scratch ??= Buffer.allocUnsafeSlow(3 * 8192);
  return bloomHash(scratch, 0, scratch.write(text));
}

/** A script's input. It takes more items until the batch that it travels in reads them. */
export class Parcel implements FilterKeys {
  readonly head: string;
  readonly first: string;
  readonly second: string;
  readonly shared: FilterKeys['shared'];
  readonly #hashes: Hash64[] = [];
  readonly #closesAtMs = performance.now() + OPEN_MS;
  #items: Buffer | undefined;

  constructor(keys: FilterKeys, hashes: readonly Hash64[]) {
    this.head = keys.head;
    this.first = keys.first;
    this.second = keys.second;
    this.shared = keys.shared;
    this.#hashes.push(...hashes);
  }

  /** Gives the place of the first of them, or -1 if they must go in another parcel. */
  join(hashes: readonly Hash64[]): number {
    const place = this.#hashes.length;
    if (this.#items || place + hashes.length > MOST_JOINED || performance.now() > this.#closesAtMs) return -1;
    for (const hash of hashes) this.#hashes.push(hash);
    return place;
  }

  get items(): Buffer {
    return (this.#items ??= encodeItems(this.#hashes));
  }
}
