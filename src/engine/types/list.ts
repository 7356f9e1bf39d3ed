import type { Slice } from '../../bytes/slice.ts';
import type { Entry } from '../keyspace/entry.ts';
import { TYPE_NAMES } from '../keyspace/record.ts';
import type { Value } from '../keyspace/value.ts';
import { ChunkedList } from '../memory/chunked-list.ts';
import { PackedList } from '../memory/packed-list.ts';
import { COUNT_SIZE } from '../memory/region.ts';
import type { Sequence } from '../memory/sequence.ts';
import { needsBox } from './packing.ts';

const ENCODINGS = ['listpack', 'quicklist'];
const LISTPACK = 0;
const QUICKLIST = 1;
const LISTPACK_FRAME_BYTES = 7;
/** The limit in bytes when `list-max-listpack-size` is a count. */
const DEFAULT_LIMIT_BYTES = 8192;

export class ListValue implements Value {
  static readonly code = TYPE_NAMES.indexOf('list');
  static readonly emptyLength = COUNT_SIZE;
  readonly entry: Entry;
  private sequence: Sequence;

  constructor(entry: Entry) {
    this.entry = entry;
    this.sequence = (entry.box as ChunkedList | undefined) ?? new PackedList(entry);
  }

  get size(): number {
    return this.sequence.size;
  }

  get items(): Pick<Sequence, 'at' | 'walk'> {
    return this.sequence;
  }

  insert(index: number, item: Slice): void {
    this.makeRoom(item);
    this.sequence.insert(index, item);
  }

  replace(index: number, item: Slice): void {
    this.makeRoom(item);
    this.sequence.replace(index, item);
    this.noteShrinking();
  }

  removeRange(from: number, count: number): void {
    if (count > 0) this.sequence.removeRange(from, count);
    this.noteShrinking();
  }

  removeCopies(item: Slice, limit: number, isFromTail: boolean): number {
    const removed = this.sequence.removeCopies(item, limit, isFromTail);
    this.noteShrinking();
    return removed;
  }

  /** Redis chooses an encoding with room for an item before it knows that the item has a place. */
  expect(item: Slice): void {
    const { entry, sequence } = this;
    const bytes = LISTPACK_FRAME_BYTES + sequence.itemBytes + item.length;
    if (entry.encoding === LISTPACK && this.exceedsLimit(sequence.size + 1, bytes))
      entry.encoding = QUICKLIST;
  }

  isSpent(): boolean {
    return this.size === 0;
  }

  encodingName(): string {
    return ENCODINGS[this.entry.encoding];
  }

  /** Whether a list of this size is past `list-max-listpack-size`: a count, or -1 to -5 for 4 to 64 KB. */
  private exceedsLimit(count: number, bytes: number): boolean {
    const limit = this.entry.db.keyspace.settings['list-max-listpack-size'];
    if (limit < 0) return bytes > 2048 << Math.min(-limit, 5);
    return count > Math.max(limit, 1) || bytes > DEFAULT_LIMIT_BYTES;
  }

  private makeRoom(item: Slice): void {
    const { entry, sequence } = this;
    this.expect(item);
    if (sequence instanceof ChunkedList) return;
    if (!needsBox(entry, entry.encoding === QUICKLIST, sequence.size + 1, item.length)) return;
    const chunks = ChunkedList.copyOf(entry.db.keyspace.arena, sequence);
    entry.setBox(chunks);
    this.sequence = chunks;
  }

  /** A list that is down to half the limit counts as a listpack again. */
  private noteShrinking(): void {
    const { entry, sequence } = this;
    if (entry.encoding === LISTPACK) return;
    if (!this.exceedsLimit(sequence.size * 2, (LISTPACK_FRAME_BYTES + sequence.itemBytes) * 2))
      entry.encoding = LISTPACK;
  }
}
