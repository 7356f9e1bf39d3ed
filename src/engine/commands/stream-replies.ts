import type { Reply } from '../../resp/reply.ts';
import type { StreamCursor, StreamEntries } from '../memory/stream-entries.ts';
import type { StreamId } from '../memory/stream-id.ts';

export function writeEntry(reply: Reply, cursor: StreamCursor): void {
  reply.array(2);
  reply.bulk(cursor.id.slice());
  cursor.writeFields(reply);
}

/** An array of at most `most` entries, from the cursor's as far as `bound`. It uses up the cursor. */
export function writeRange(
  reply: Reply,
  cursor: StreamCursor | undefined,
  bound: StreamId,
  most: number,
  isBackward = false,
): void {
  if (cursor) writeRun(reply, cursor, cursor.countTo(bound, most, isBackward), isBackward);
  else reply.array(0);
}

/** The same for a number of entries that are known to be there. */
export function writeRun(reply: Reply, cursor: StreamCursor, count: number, isBackward = false): void {
  reply.array(count);
  for (let left = count; left > 0; left--) {
    writeEntry(reply, cursor);
    if (isBackward) cursor.previous();
    else cursor.next();
  }
}

/** An array of the entries with these ids. One that has been deleted has nothing for its fields. */
export function writeEntries(reply: Reply, entries: StreamEntries, ids: readonly StreamId[]): void {
  reply.array(ids.length);
  for (const id of ids) {
    const cursor = entries.find(id);
    reply.array(2);
    reply.bulk(id.slice());
    if (cursor) cursor.writeFields(reply);
    else reply.nullArray();
  }
}

export function writeIds(reply: Reply, ids: readonly StreamId[]): void {
  reply.array(ids.length);
  for (const id of ids) reply.bulk(id.slice());
}
