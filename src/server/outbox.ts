import { ByteWriter } from '../bytes/writer.ts';

const MOST_SPARE_WRITERS = 128;
const LARGEST_SPARE_BYTES = 512 * 1024;

/**
 * Sends the replies of one turn of the event loop together, at its end: one write for each connection,
 * however many commands and messages it had. A connection holds a buffer only while it has output.
 */
export class Outbox {
  private waiting: { flush(): void }[] = [];
  private readonly spare: ByteWriter[] = [];

  schedule(connection: { flush(): void }): void {
    if (this.waiting.push(connection) === 1) setImmediate(this.flushAll);
  }

  lendWriter(): ByteWriter {
    return this.spare.pop() ?? new ByteWriter();
  }

  /** For a writer whose bytes nothing refers to any more. */
  returnWriter(writer: ByteWriter): void {
    writer.length = 0;
    if (this.spare.length < MOST_SPARE_WRITERS && writer.bytes.length <= LARGEST_SPARE_BYTES)
      this.spare.push(writer);
  }

  private readonly flushAll = (): void => {
    const { waiting } = this;
    this.waiting = [];
    for (const connection of waiting) connection.flush();
  };
}
