/**
 * How far a group has read. A stream counts the entries ever added, and a group counts those that it has
 * passed, but a deletion ahead of the group leaves a gap of unknown place, and then neither figure can be given.
 */
import { addInt64, type Int64 } from '../../bytes/integer.ts';
import type { Group } from '../memory/stream-group.ts';
import type { StreamId } from '../memory/stream-id.ts';
import type { Stream } from '../memory/stream.ts';
import { increased } from './stream.ts';

/** Whether XDEL has removed something from among the entries, at or after an id. */
function hasGapFrom(stream: Stream, id: StreamId): boolean {
  const { maxDeletedId } = stream;
  if (maxDeletedId.isMin || stream.entries.length === 0) return false;
  return !maxDeletedId.isBefore(id) && !maxDeletedId.isBefore(stream.firstId);
}

/** How many entries were added up to an id, which can be told only at the two ends of the stream. */
function entriesUpTo(stream: Stream, id: StreamId): Int64 | undefined {
  const { entriesAdded, entries, firstId } = stream;
  if (entriesAdded === 0) return 0;
  const againstLast = id.compare(stream.lastId);
  if (againstLast > 0) return undefined;
  if (againstLast === 0 || entries.length === 0) return entriesAdded;
  const againstFirst = id.compare(firstId);
  if (againstFirst > 0 || hasGapFrom(stream, firstId)) return undefined;
  return addInt64(entriesAdded, (againstFirst === 0 ? 1 : 0) - entries.length);
}

/** Moves a group past `count` entries, the next after its last, of which `lastId` is the final one. */
export function advance(stream: Stream, group: Group, count: number, lastId: StreamId): void {
  const { entriesRead, lastDeliveredId } = group;
  const { firstId } = stream;
  if (
    entriesRead !== undefined &&
    !lastDeliveredId.isBefore(firstId) &&
    !hasGapFrom(stream, lastDeliveredId)
  ) {
    group.entriesRead = increased(entriesRead, count);
  } else if (count > 1 && lastDeliveredId.isBefore(firstId) && !hasGapFrom(stream, firstId)) {
    group.entriesRead = increased(entriesUpTo(stream, firstId)!, count - 1);
  } else group.entriesRead = entriesUpTo(stream, lastId);
  group.lastDeliveredId = lastId;
}

/** How many entries a group has yet to be given, if that is known. */
export function lagOf(stream: Stream, { entriesRead, lastDeliveredId }: Group): Int64 | undefined {
  const { entries, firstId } = stream;
  if (stream.entriesAdded === 0 || entries.length === 0) return 0;
  if (lastDeliveredId.isBefore(firstId) && stream.maxDeletedId.isBefore(firstId)) return entries.length;
  const isCounted = entriesRead !== undefined && !hasGapFrom(stream, lastDeliveredId);
  const read = isCounted ? entriesRead : entriesUpTo(stream, lastDeliveredId);
  return read === undefined ? undefined : addInt64(stream.entriesAdded, -read);
}
