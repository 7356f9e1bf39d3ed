import type { Slice } from '../../bytes/slice.ts';
import type { Arena, Ref } from './arena.ts';
import { elementEnd, elementSize, readValue, writeElement } from './element.ts';
import { HashTable } from './hash-table.ts';
import type { Pairs, PairVisitor } from './pairs.ts';
import type { Random } from './random.ts';
import { filled, refit, type Box } from './region.ts';

/**
 * Any number of pairs, each in a record of its own.
 *
 *   | name element | value element |
 */
export class PairTable implements Pairs, Box {
  readonly table: HashTable;
  private readonly random: Random;

  constructor(arena: Arena, random: Random) {
    this.table = new HashTable(arena, random, 0);
    this.random = random;
  }

  static copyOf(arena: Arena, random: Random, source: Pairs): PairTable {
    return filled(new PairTable(arena, random), (copy) => {
      copy.table.expect(source.size + 1);
      source.forEach((name, value) => copy.add(name, copy.table.hash(name), value));
    });
  }

  get size(): number {
    return this.table.size;
  }

  get byteSize(): number {
    return this.table.byteSize;
  }

  get(name: Slice): Slice | undefined {
    const ref = this.table.find(name, this.table.hash(name));
    return ref === 0 ? undefined : this.valueOf(ref);
  }

  valueOf(ref: Ref): Slice {
    const page = this.table.arena.pageOf(ref);
    return readValue(page.bytes, elementEnd(page.bytes, page.offsetOf(ref)));
  }

  set(name: Slice, value: Slice): boolean {
    const { table } = this;
    const hash = table.hash(name);
    const old = table.find(name, hash);
    if (old === 0) {
      this.add(name, hash, value);
      return true;
    }
    const ref = refit(table.arena, old, elementSize(name.length) + elementSize(value.length));
    this.write(ref, name, value);
    if (ref !== old) table.replace(hash, old, ref);
    return false;
  }

  /** For a name that is known to be new. */
  add(name: Slice, hash: number, value: Slice): Ref {
    const ref = this.table.add(hash, elementSize(name.length) + elementSize(value.length));
    this.write(ref, name, value);
    return ref;
  }

  delete(name: Slice): boolean {
    const hash = this.table.hash(name);
    const ref = this.table.find(name, hash);
    if (ref !== 0) this.table.remove(hash, ref);
    return ref !== 0;
  }

  forEach(visit: PairVisitor): void {
    this.table.forEach((ref) => this.visit(ref, visit));
  }

  scan(cursor: number, count: number, visit: PairVisitor): number {
    const found: Ref[] = [];
    const next = this.table.scan(cursor, count, found);
    for (const ref of found) this.visit(ref, visit);
    return next;
  }

  pick(random: Random, visit: PairVisitor): void {
    this.visit(this.table.pick(random), visit);
  }

  clone(): PairTable {
    return filled(new PairTable(this.table.arena, this.random), (copy) => copy.table.copyFrom(this.table));
  }

  compact(cursor: number): number {
    return this.table.compact(cursor);
  }

  releaseSome(): boolean {
    return this.table.releaseSome();
  }

  private write(ref: Ref, name: Slice, value: Slice): void {
    const page = this.table.arena.pageOf(ref);
    writeElement(value, page.bytes, writeElement(name, page.bytes, page.offsetOf(ref)));
  }

  private visit(ref: Ref, visit: PairVisitor): void {
    const name = this.table.nameOf(ref);
    visit(name, readValue(name.bytes, name.end));
  }
}
