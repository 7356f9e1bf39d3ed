import type { Arena, Ref } from './arena.ts';

/**
 * One open-addressed run of a hash table's slots, for the hashes that share their top `depth` bits.
 * A slot is two words, a hash and a ref, and is empty when the ref is 0.
 */
export class Segment {
  readonly words: Int32Array;
  readonly base: number;
  readonly mask: number;
  readonly slotBits: number;
  readonly depth: number;
  readonly ref: Ref;
  count = 0;
  /** Where it stands in its table's list of segments. */
  listedAt = 0;

  constructor(arena: Arena, slotBits: number, depth: number) {
    const ref = arena.allocate(8 << slotBits);
    const page = arena.pageOf(ref);
    this.words = page.words;
    this.base = page.offsetOf(ref) >> 2;
    this.mask = (1 << slotBits) - 1;
    this.slotBits = slotBits;
    this.depth = depth;
    this.ref = ref;
    this.words.fill(0, this.base, this.base + (2 << slotBits));
  }

  /** The slot where probing for this hash starts. */
  homeOf(hash: number): number {
    return (hash << this.depth) >>> (32 - this.slotBits);
  }

  refAt(slot: number): Ref {
    return this.words[this.base + slot * 2 + 1];
  }

  private hashAt(slot: number): number {
    return this.words[this.base + slot * 2];
  }

  private put(slot: number, hash: number, ref: Ref): void {
    this.words[this.base + slot * 2] = hash;
    this.words[this.base + slot * 2 + 1] = ref;
  }

  isCrowded(): boolean {
    return this.count * 4 > this.mask * 3;
  }

  isSparse(): boolean {
    return this.count * 6 < this.mask;
  }

  fitsWith(other: Segment): boolean {
    return (this.count + other.count) * 2 < this.mask;
  }

  /** Passing 0 finds the first empty slot. */
  private slotOf(hash: number, ref: Ref): number {
    let slot = this.homeOf(hash);
    while (this.refAt(slot) !== ref) slot = (slot + 1) & this.mask;
    return slot;
  }

  /** The first record with this hash, or 0. */
  firstWith(hash: number): Ref {
    let slot = this.homeOf(hash);
    while (this.refAt(slot) !== 0 && this.hashAt(slot) !== hash) slot = (slot + 1) & this.mask;
    return this.refAt(slot);
  }

  holds(hash: number, ref: Ref): boolean {
    for (let slot = this.homeOf(hash); this.refAt(slot) !== 0; slot = (slot + 1) & this.mask) {
      if (this.refAt(slot) === ref) return this.hashAt(slot) === hash;
    }
    return false;
  }

  insert(hash: number, ref: Ref): void {
    this.put(this.slotOf(hash, 0), hash, ref);
    this.count++;
  }

  replace(hash: number, old: Ref, ref: Ref): void {
    this.put(this.slotOf(hash, old), hash, ref);
  }

  /** Later slots move back over the gap, so there are no tombstones to slow lookups down. */
  remove(hash: number, ref: Ref): void {
    const { mask } = this;
    let gap = this.slotOf(hash, ref);
    for (let slot = (gap + 1) & mask; this.refAt(slot) !== 0; slot = (slot + 1) & mask) {
      if (((slot - this.homeOf(this.hashAt(slot))) & mask) >= ((slot - gap) & mask)) {
        this.put(gap, this.hashAt(slot), this.refAt(slot));
        gap = slot;
      }
    }
    this.put(gap, 0, 0);
    this.count--;
  }

  forEach(visit: (ref: Ref) => void): void {
    for (let slot = 0; slot <= this.mask; slot++) {
      const ref = this.refAt(slot);
      if (ref !== 0) visit(ref);
    }
  }

  /** Sends each record to `low` or `high` by the first bit of its hash that this segment does not share. */
  moveInto(low: Segment, high: Segment): void {
    for (let slot = 0; slot <= this.mask; slot++) {
      const hash = this.hashAt(slot);
      if (this.refAt(slot) !== 0) (hash << this.depth < 0 ? high : low).insert(hash, this.refAt(slot));
    }
  }

  /** Collects the records with hashes from `from` up to `slots` home slots on, and returns the next hash. */
  collect(from: number, slots: number, found: Ref[]): number {
    const { mask } = this;
    const first = this.homeOf(from);
    const homes = Math.min(slots, mask + 1 - first);
    const shift = 32 - this.depth - this.slotBits;
    const to = ((from >>> shift) + homes) * ((1 << shift) >>> 0);
    // Probing pushes a record past its home, but never past an empty slot.
    for (let step = 0; step <= mask; step++) {
      const slot = (first + step) & mask;
      const hash = this.hashAt(slot) >>> 0;
      if (this.refAt(slot) === 0) {
        if (step >= homes - 1) break;
      } else if (hash >= from && hash < to) found.push(this.refAt(slot));
    }
    return to;
  }
}
