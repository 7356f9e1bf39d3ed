/** Roughly what a key takes on the heap for each of its readers, besides its name. */
const PAIR_BYTES = 64;

/**
 * The ids of the clients that have read each key, oldest key first. Most keys have one reader, which needs no
 * set. Ids are kept and not clients, so that one which leaves need not be looked for.
 */
export class ReaderTable {
  /** The number of pairs of a key and a reader. */
  pairCount = 0;
  private nameBytes = 0;
  private readonly readers = new Map<string, number | Set<number>>();

  get keyCount(): number {
    return this.readers.size;
  }

  get byteSize(): number {
    return this.nameBytes + this.pairCount * PAIR_BYTES;
  }

  has(name: string): boolean {
    return this.readers.has(name);
  }

  add(name: string, id: number): void {
    const known = this.readers.get(name);
    if (typeof known === 'object' ? known.has(id) : known === id) return;
    if (typeof known === 'object') known.add(id);
    else this.readers.set(name, known === undefined ? id : new Set([known, id]));
    if (known === undefined) this.nameBytes += name.length;
    this.pairCount++;
  }

  /** Forgets a key, and returns who had read it. */
  take(name: string): Iterable<number> {
    const known = this.readers.get(name);
    if (known === undefined) return [];
    this.readers.delete(name);
    this.nameBytes -= name.length;
    this.pairCount -= typeof known === 'object' ? known.size : 1;
    return typeof known === 'object' ? known : [known];
  }

  names(): Iterable<string> {
    return this.readers.keys();
  }

  clear(): void {
    this.readers.clear();
    this.pairCount = this.nameBytes = 0;
  }
}
