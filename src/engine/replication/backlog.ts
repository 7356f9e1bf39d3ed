import { Slice } from '../../bytes/slice.ts';

const BLOCK_BYTES = 64 * 1024;

/** The latest bytes of a stream. It takes memory as they come, and gives up the oldest a block at a time. */
export class Backlog {
  private readonly blocks: Buffer[] = [];
  private spare: Buffer | undefined = undefined;
  private lastBlockBytes = BLOCK_BYTES;

  get length(): number {
    return (this.blocks.length - 1) * BLOCK_BYTES + this.lastBlockBytes;
  }

  /** At least `keptBytes` stay. */
  append(bytes: Slice, keptBytes: number): void {
    const { blocks } = this;
    for (let rest = bytes; ;) {
      const room = BLOCK_BYTES - this.lastBlockBytes;
      const fits = rest.length <= room;
      const piece = fits ? rest : rest.sub(0, room);
      if (piece.length > 0)
        this.lastBlockBytes = piece.copyTo(blocks[blocks.length - 1], this.lastBlockBytes);
      if (fits) return;
      rest = rest.sub(room);
      while (this.length - BLOCK_BYTES >= keptBytes) this.spare = blocks.shift();
      blocks.push(this.spare ?? Buffer.allocUnsafeSlow(BLOCK_BYTES));
      this.spare = undefined;
      this.lastBlockBytes = 0;
    }
  }

  /** The last `count` bytes, which are good until the next append. */
  *tail(count: number): Iterable<Slice> {
    const { length } = this;
    for (let at = length - count; at < length;) {
      const start = at % BLOCK_BYTES;
      const end = Math.min(BLOCK_BYTES, start + length - at);
      yield new Slice(this.blocks[Math.floor(at / BLOCK_BYTES)], start, end);
      at += end - start;
    }
  }
}
