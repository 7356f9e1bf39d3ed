import { getHeapStatistics } from 'node:v8';
import type { Int64 } from '../../bytes/integer.ts';
import { stringOfText, type Slice } from '../../bytes/slice.ts';
import type { BytesReply } from '../../core/backend.ts';
import { commandFailed, type RedstartError } from '../../core/errors.ts';
import { Reply } from '../../resp/reply.ts';

export type ReplyValue = BytesReply | RedstartError;

/** A reply that would take more of the heap than this is an error, and not the end of the process. */
const MOST_BYTES = getHeapStatistics().heap_size_limit / 4;
const ITEM_OVERHEAD_BYTES = 32;
const MOST_DEPTH = 2 ** 16;

interface OpenArray {
  readonly items: ReplyValue[];
  readonly length: number;
}

/** Builds a reply as JavaScript values, in RESP2's shapes. */
export class ValueReply extends Reply {
  /** Whether bulk strings become Buffers. */
  wantsBytes = false;
  private value: ReplyValue = null;
  /** Outermost first. A full one stays until something follows it, so that its last item can be rewound. */
  private readonly open: OpenArray[] = [];
  private heapBytes = 0;

  /** The finished reply. The sink is then ready for another. */
  take(): ReplyValue {
    const { value } = this;
    this.value = null;
    if (this.open.length > 0) this.open.length = this.heapBytes = 0;
    return value;
  }

  mark(): number {
    const parent = this.parent();
    return parent ? parent.items.length * MOST_DEPTH + this.open.length : 0;
  }

  rewind(mark: number): void {
    this.open.length = Math.min(mark % MOST_DEPTH, this.open.length);
    this.open.at(-1)?.items.splice(Math.floor(mark / MOST_DEPTH));
    this.heapBytes = 0;
  }

  override ok(): void {
    this.put('OK');
  }

  status(text: string): void {
    this.put(stringOfText(text));
  }

  error(text: string): void {
    this.put(commandFailed(stringOfText(text).replace(/[\r\n]/g, ' ')));
  }

  integer(value: Int64): void {
    // Adding zero turns a negative zero into a plain one.
    this.put(typeof value === 'number' ? value + 0 : value);
  }

  bulk(value: Slice): void {
    this.charge(value.length);
    this.put(this.wantsBytes ? value.clone().bytes : value.utf8());
  }

  text(value: string): void {
    this.charge(value.length);
    this.put(this.wantsBytes ? Buffer.from(value, 'latin1') : stringOfText(value));
  }

  null(): void {
    this.put(null);
  }

  array(length: number): void {
    const items: ReplyValue[] = [];
    this.put(items);
    this.open.push({ items, length });
    this.charge(length * ITEM_OVERHEAD_BYTES);
  }

  private charge(bytes: number): void {
    if (this.open.length === 0) return;
    this.heapBytes += bytes;
    if (this.heapBytes > MOST_BYTES) throw new RangeError('it would not fit in the JavaScript heap');
  }

  private parent(): OpenArray | undefined {
    const { open } = this;
    for (; open.length > 0; open.pop()) {
      const last = open[open.length - 1];
      if (last.items.length < last.length) return last;
    }
    return undefined;
  }

  private put(value: ReplyValue): void {
    const parent = this.parent();
    if (parent) parent.items.push(value);
    else this.value = value;
  }
}
