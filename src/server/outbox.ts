import { ByteWriter } from '../bytes/writer.ts';
import { Holding, type Sender } from './holding.ts';

const MOST_SPARE_WRITERS = 1024;
const LARGEST_SPARE_BYTES = 4 * 2 ** 20;
const MOST_SPARE_BYTES = 32 * 2 ** 20;

/**
 * Sends the replies of one turn of the event loop together, at its end: one write for each connection,
 * however many commands and messages it had. A connection holds a buffer only while it has output.
 */
export class Outbox {
  private waiting: Sender[] = [];
  private flushing: Sender[] = [];
  private holding: Holding | undefined = undefined;
  private readonly spare: ByteWriter[] = [];
  private spareBytes = 0;

  schedule(connection: Sender): void {
    if (this.waiting.push(connection) > 1) return;
    this.holding ??= new Holding(connection.client.context.engine, () => [...this.flushing, ...this.waiting]);
    setImmediate(this.flushAll);
  }

  lendWriter(): ByteWriter {
    const writer = this.spare.pop();
    if (!writer) return new ByteWriter();
    this.spareBytes -= writer.bytes.length;
    return writer;
  }

  /** For a writer whose bytes nothing refers to any more. */
  returnWriter(writer: ByteWriter): void {
    const size = writer.bytes.length;
    if (size > LARGEST_SPARE_BYTES || this.spareBytes + size > MOST_SPARE_BYTES) return;
    if (this.spare.length === MOST_SPARE_WRITERS) return;
    writer.length = 0;
    this.spare.push(writer);
    this.spareBytes += size;
  }

  private readonly flushAll = (): void => {
    this.flushing = this.waiting;
    this.waiting = [];
    for (const connection of this.flushing) this.holding!.flushWhenKept(connection);
    this.flushing = [];
  };
}
