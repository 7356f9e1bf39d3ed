import { INT64_MAX, type Int64 } from '../../../bytes/integer.ts';
import type { Consumer, Group } from '../../memory/stream-group.ts';
import { StreamId } from '../../memory/stream-id.ts';
import type { Stream } from '../../memory/stream.ts';
import type { StreamValue } from '../../types/stream.ts';
import { damaged, unsupported } from './errors.ts';
import type { RdbInput, Reading } from './input.ts';
import { rawIdOf, readStreamNode } from './read-stream-node.ts';
import { RAW_ID_SIZE } from './stream-format.ts';

/** Holds a group's deliveries until their consumers have been read. No name of bytes can be this one. */
const NOBODY = '\u0100';
/** What a group or a consumer takes on the heap. */
const OBJECT_BYTES = 512;

/** Fills an empty stream from any of the layouts that stream-format.ts describes. */
export function* readStream(input: RdbInput, layout: number, stream: StreamValue): Reading {
  const { data } = stream;
  yield* input.items(yield* input.countItem(), () => readStreamNode(input, stream));
  yield* input.item(() => readCounters(input, layout, data));
  for (let left = yield* input.countItem(); left > 0; left--) yield* readGroup(input, layout, data);
  if (layout >= 4) yield* input.item(() => skipProducerSettings(input));
}

function readId(input: RdbInput): StreamId {
  return new StreamId(input.exactCount(), input.exactCount());
}

function readRawId(input: RdbInput): StreamId {
  return rawIdOf(input.raw(RAW_ID_SIZE));
}

function readTimeMs(input: RdbInput, earliest: number): number {
  return Math.max(earliest, Math.min(Number(input.signed(8)), Number.MAX_SAFE_INTEGER));
}

function readCounter(input: RdbInput): Int64 {
  const value = input.exactCount();
  return value > INT64_MAX ? INT64_MAX : value;
}

function readCounters(input: RdbInput, layout: number, stream: Stream): void {
  const { length } = stream.entries;
  const statedLength = readCounter(input);
  const lastId = readId(input);
  const [, maxDeletedId] = layout >= 2 ? [readId(input), readId(input)] : [];
  const entriesAdded = layout >= 2 ? readCounter(input) : statedLength;
  // Files from Redis 5 can state too great a length after trimming, and later releases carry that number on.
  if (length > statedLength || (length === 0 && statedLength > 0)) {
    throw damaged('a stream does not have the length that it states');
  }
  if (lastId.isBefore(stream.lastId)) throw damaged('a stream has an entry past its last id');
  if (entriesAdded < length) throw damaged('a stream has more entries than were ever added');
  stream.lastId = lastId;
  stream.maxDeletedId = maxDeletedId ?? StreamId.MIN;
  stream.entriesAdded = entriesAdded;
}

function readEntriesRead(input: RdbInput): Int64 | undefined {
  const value = input.exactCount();
  return value > INT64_MAX ? undefined : value;
}

/** The first layout does not say how many entries a group has read, but at either end of the stream it shows. */
function entriesUpTo(id: StreamId, { entries, firstId, lastId }: Stream): number | undefined {
  if (entries.length === 0 || id.isBefore(firstId)) return 0;
  if (id.compare(lastId) === 0) return entries.length;
  return id.compare(firstId) === 0 ? 1 : undefined;
}

function* readGroup(input: RdbInput, layout: number, stream: Stream): Reading {
  const group = yield* input.item(() => {
    const name = input.string().text();
    const lastId = readId(input);
    const entriesRead = layout >= 2 ? readEntriesRead(input) : entriesUpTo(lastId, stream);
    if (stream.group(name)) throw damaged('a stream has the same group twice');
    input.expand(OBJECT_BYTES);
    return stream.addGroup(name, lastId, entriesRead);
  });
  const nobody = group.addConsumer(NOBODY, 0);
  yield* input.items(yield* input.countItem(), () => {
    const id = readRawId(input);
    const deliveredAtMs = readTimeMs(input, 0);
    const deliveryCount = readCounter(input);
    if (group.delivery(id)) throw damaged('a group has the same pending entry twice');
    group.deliver(id, nobody, deliveredAtMs, deliveryCount);
  });
  for (let left = yield* input.countItem(); left > 0; left--)
    yield* readConsumer(input, layout, group, nobody);
  if (layout >= 5 && (yield* input.countItem()) > 0) throw unsupported('stream entries that XNACK released');
  if (nobody.pendingCount > 0) throw damaged('a pending entry has no consumer');
  group.removeConsumer(nobody);
}

function* readConsumer(input: RdbInput, layout: number, group: Group, nobody: Consumer): Reading {
  const consumer = yield* input.item(() => {
    const name = input.string().text();
    const seenAtMs = readTimeMs(input, 0);
    const activeAtMs = layout >= 3 ? readTimeMs(input, -1) : seenAtMs;
    if (group.consumer(name)) throw damaged('a group has the same consumer twice');
    input.expand(OBJECT_BYTES);
    return Object.assign(group.addConsumer(name, seenAtMs), { activeAtMs });
  });
  yield* input.items(yield* input.countItem(), () => {
    const delivery = group.delivery(readRawId(input));
    if (delivery?.consumer !== nobody)
      throw damaged("a consumer has an entry that is not its group's to give");
    group.deliver(delivery.id, consumer, delivery.deliveredAtMs, delivery.deliveryCount);
  });
}

/** Redis 8.6 writes these for every stream: two limits, the producers that XADD IDMP has seen, and two counts. */
function skipProducerSettings(input: RdbInput): void {
  input.count();
  input.count();
  if (input.count() > 0) throw unsupported('a stream with idempotent producers (XADD IDMP)');
  input.count();
  input.count();
}
