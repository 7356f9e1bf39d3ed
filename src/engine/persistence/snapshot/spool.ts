import { RdbOutput } from '../rdb/output.ts';

export const CHUNK_BYTES = 64 * 1024;

/** Output that waits to be taken, cut into chunks so that it never has to be copied in order to grow. */
export class Spool {
  readonly out: RdbOutput;
  private readonly chunks: Buffer[] = [];
  private chunkBytes = 0;

  constructor(compresses: boolean, restingSize?: number) {
    this.out = new RdbOutput(compresses, restingSize);
  }

  get byteSize(): number {
    return this.chunkBytes + this.out.length;
  }

  /** Called wherever a chunk may end. */
  cutIfFull(): void {
    if (this.out.length >= CHUNK_BYTES) this.cut();
  }

  append(chunk: Buffer): void {
    this.cut();
    this.keep(chunk);
  }

  take(): Buffer | undefined {
    if (this.chunks.length === 0) this.cut();
    const chunk = this.chunks.shift();
    this.chunkBytes -= chunk?.length ?? 0;
    return chunk;
  }

  private cut(): void {
    if (this.out.length > 0) this.keep(this.out.take());
  }

  private keep(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.chunkBytes += chunk.length;
  }
}
