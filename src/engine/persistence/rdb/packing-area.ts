import { Slice } from '../../../bytes/slice.ts';
import { elementEnd, elementEquals, readElement } from '../../memory/element.ts';
import { COUNT_SIZE, writeCount, type Region } from '../../memory/region.ts';

/** The most items that are packed here. It also bounds what names that are chosen to collide can cost. */
export const MOST_ITEMS = 512;

const FIRST_BYTES = 512;
const offsets = new Int32Array(MOST_ITEMS * 4);

/** Where a small collection is packed before it is stored. Unlike a record, it need not move as it grows. */
export class PackingArea implements Region {
  bytes: Buffer = Buffer.allocUnsafe(FIRST_BYTES);
  readonly start = 0;
  end = 0;

  /** Makes it an empty collection. */
  clear(): this {
    this.end = COUNT_SIZE;
    writeCount(this, 0);
    return this;
  }

  splice(at: number, removed: number, inserted: number): number {
    const { bytes, end } = this;
    this.end += inserted - removed;
    if (this.end > bytes.length) this.bytes = Buffer.concat([bytes], this.end * 2);
    if (at + removed < end) this.bytes.copyWithin(at + inserted, at + removed, end);
    return at;
  }

  contents(): Slice {
    return new Slice(this.bytes, 0, this.end);
  }

  /** For packed pairs, of which there are `count`. */
  hasNameTwice(count: number): boolean {
    const { bytes, end } = this;
    const shift = Math.clz32(count | 1) - 1;
    const mask = -1 >>> shift;
    for (let slot = 0; slot <= mask; slot++) offsets[slot] = 0;
    for (let at = COUNT_SIZE; at < end;) {
      const nameEnd = elementEnd(bytes, at);
      let hash = 0;
      for (let index = at; index < nameEnd; index++) hash = Math.imul(hash ^ bytes[index], 0x9e3779b1);
      let slot = hash >>> shift;
      for (; offsets[slot] !== 0; slot = (slot + 1) & mask) {
        if (elementEquals(bytes, offsets[slot], readElement(bytes, at))) return true;
      }
      offsets[slot] = at;
      at = elementEnd(bytes, nameEnd);
    }
    return false;
  }
}
