import { addInt64, INT64_MAX, type Int64 } from '../../bytes/integer.ts';
import type { Slice } from '../../bytes/slice.ts';
import type { Entry } from '../keyspace/entry.ts';
import { TYPE_NAMES } from '../keyspace/record.ts';
import type { Value } from '../keyspace/value.ts';
import type { StreamEntries } from '../memory/stream-entries.ts';
import type { Group } from '../memory/stream-group.ts';
import type { StreamId } from '../memory/stream-id.ts';
import { Stream } from '../memory/stream.ts';

/** A counter that has reached the largest 64-bit integer stays there. */
export function increased(count: Int64, by = 1): Int64 {
  return addInt64(count, by) ?? INT64_MAX;
}

/**
 * A stream is always a box, and goes on existing when it is empty. To rebuild one, `append` its entries, then
 * set the counters on `data` and add the groups there.
 *
 * @example
 * const cursor = stream.entries.from(StreamId.MIN);
 * if (cursor) do cursor.writeFields(sinkFor(cursor.id)); while (cursor.next());
 *
 * const group = stream.data.addGroup('workers', lastDeliveredId, entriesRead);
 * group.deliver(id, group.addConsumer('first', seenAtMs), deliveredAtMs, deliveryCount);
 */
export class StreamValue implements Value {
  static readonly code = TYPE_NAMES.indexOf('stream');
  /** Room for the box's number, so that a new key needs no second allocation. */
  static readonly emptyLength = 4;
  readonly entry: Entry;
  readonly data: Stream;

  constructor(entry: Entry) {
    const box = entry.box as Stream | undefined;
    this.entry = entry;
    this.data = box ?? new Stream(entry.db.keyspace.arena);
    if (!box) entry.setBox(this.data);
  }

  get entries(): StreamEntries {
    return this.data.entries;
  }

  /** The id must be past `data.lastId`. The words from index `from` are names and values in turn. */
  append(id: StreamId, words: readonly Slice[], from = 0): void {
    const { data } = this;
    data.entries.append(id, words, from, this.entry.db.keyspace.settings);
    data.lastId = id;
    data.entriesAdded = increased(data.entriesAdded);
  }

  /** Returns whether there was such an entry. It stays pending wherever it was. */
  delete(id: StreamId): boolean {
    const { data } = this;
    if (!data.entries.delete(id)) return false;
    if (data.maxDeletedId.isBefore(id)) data.maxDeletedId = id;
    return true;
  }

  removeGroup(group: Group): void {
    this.data.detachGroup(group);
    this.entry.db.keyspace.boxes.discard(group);
  }

  isSpent(): boolean {
    return false;
  }

  encodingName(): string {
    return 'stream';
  }
}
