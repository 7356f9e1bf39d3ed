import { Slice } from '../../../bytes/slice.ts';
import type { Entry } from '../../keyspace/entry.ts';
import type { Keyspace } from '../../keyspace/keyspace.ts';
import type { TypeName } from '../../keyspace/record.ts';
import { Crc64 } from '../rdb/crc64.ts';
import { CHECKSUM_SIZE, Opcode, Type } from '../rdb/format.ts';
import { LONGEST_COMPRESSED } from '../rdb/lzf.ts';
import type { RdbOutput } from '../rdb/output.ts';
import { writeValue } from '../rdb/write-value.ts';
import { LargeList } from './large-list.ts';
import { LargePairs, LargeRanking } from './large-members.ts';
import { LargeStream } from './large-stream.ts';
import { LargeString } from './large-string.ts';
import type { LargeValue, LargeValueContext, Piecemeal } from './large-value.ts';
import { writePreamble, writeSelect, type Preamble } from './preamble.ts';
import { CHUNK_BYTES, Spool } from './spool.ts';
import { TableWalk, type Saver } from './table-walk.ts';

/** A collection of up to this size is saved in one go. */
const LARGE_VALUE_BYTES = 64 * 1024;
/** A step ends when it has a chunk, or has looked at this much stored data, or at this many batches of keys. */
const STEP_STORED_BYTES = 256 * 1024;
const MOST_BATCHES = 8;
/** Until V8 has compiled it, the walk is ten times slower. So the first steps are short, and grow by this much. */
const BATCHES_GAINED_A_STEP = 0.25;
const MOST_PIECES = 128;
const LARGEST_CHUNK_BYTES = 8 * CHUNK_BYTES;
const NOTHING = Buffer.alloc(0);

type LargeKind = readonly [type: number, saver: new (context: LargeValueContext) => LargeValue];

const LARGE_KINDS: Partial<Record<TypeName, LargeKind>> = {
  list: [Type.list, LargeList],
  set: [Type.set, LargePairs],
  hash: [Type.hash, LargePairs],
  zset: [Type.sortedSet, LargeRanking],
  stream: [Type.stream2, LargeStream],
};

/**
 * The data as it was at one instant, given out as an RDB file while writes go on. A key is saved when the walk
 * reaches it or just before it first changes, so the records stand in no order, and select their database often.
 * `Snapshots` makes one.
 */
export class Snapshot implements Saver {
  private readonly keyspace: Keyspace;
  private readonly onEnd: () => void;
  private readonly walks: TableWalk[] = [];
  /** Whole records. Each of its chunks selects a database, so a large value can go between any two. */
  private records: Spool;
  private selected = -1;
  /** The first of them is the only one that may have been given out in part. */
  private large: Piecemeal[] = [];
  /** The long strings among them that are still read from the keyspace, by their pages. */
  private readonly borrowed = new Map<Buffer, LargeString>();
  private isInLargeValue = false;
  /** The rest of a chunk that was too long for one step. */
  private overflow: Buffer;
  private readonly checksum: Crc64 | undefined;
  private readonly useOpcode: number | undefined;
  private storedBytesSeen = 0;
  private batchesAStep = 1;
  private isWhole = false;
  private failure: Error | undefined = undefined;

  /** `onEnd` is called once, when it is whole or has been given up. */
  constructor(keyspace: Keyspace, preamble: Preamble, onEnd: () => void) {
    const { settings } = keyspace;
    this.keyspace = keyspace;
    this.onEnd = onEnd;
    this.records = new Spool(settings.rdbcompression, 2 * CHUNK_BYTES);
    this.checksum = settings.rdbchecksum ? new Crc64() : undefined;
    if (keyspace.access.countsUses) this.useOpcode = Opcode.frequency;
    else this.useOpcode = settings['maxmemory-policy'].endsWith('lru') ? Opcode.idleSeconds : undefined;
    writePreamble(this.records.out, keyspace, preamble);
    this.overflow = this.records.out.take();
    for (const db of keyspace.databases) if (db.size > 0) this.walks.push(new TableWalk(db, this));
    keyspace.snapshot = this;
  }

  /** What writes have had saved early, and `step` has yet to give out. It grows if steps come too seldom. */
  get backlogBytes(): number {
    return this.large.reduce((sum, { spool }) => sum + spool.byteSize, this.records.byteSize);
  }

  /**
   * Does about a millisecond of work, between commands. Returns the next bytes of the file, which are the
   * caller's and may be none, or undefined after the last. It throws if the snapshot has been given up.
   */
  step(): Buffer | undefined {
    if (this.isWhole) return undefined;
    try {
      if (!this.failure && this.overflow.length === 0) this.overflow = this.nextChunk();
    } catch (error) {
      this.fail(error);
    }
    this.keyspace.moment.release();
    if (this.failure) throw this.failure;
    const chunk = this.overflow.subarray(0, LARGEST_CHUNK_BYTES);
    this.overflow = this.overflow.subarray(chunk.length);
    this.checksum?.update(Slice.of(chunk));
    const hasMore = chunk.length + this.walks.length + this.large.length + this.records.byteSize > 0;
    return hasMore ? chunk : this.finish();
  }

  cancel(): void {
    this.fail(new Error('The snapshot was cancelled'));
  }

  /** For the keyspace, when it closes. */
  abandon(): void {
    this.walks.length = 0;
    this.fail(new Error('The engine was closed during a snapshot'));
  }

  /** Once it has ended: one step of clearing the flags that it left. Returns true when the keyspace is free of it. */
  sweep(): boolean {
    this.walk();
    if (this.walks.length > 0) return false;
    if (this.keyspace.snapshot === this) this.keyspace.snapshot = undefined;
    return true;
  }

  /** It runs within commands too, so it never throws. */
  save(entry: Entry, databaseIndex: number): boolean {
    if (this.failure) return true;
    try {
      const { box, byteSize } = entry;
      const isLongString = entry.typeName === 'string' && entry.end - entry.start > LONGEST_COMPRESSED;
      if (box ? byteSize > LARGE_VALUE_BYTES : isLongString) this.saveInPieces(entry, databaseIndex);
      else this.saveWhole(entry, databaseIndex);
      this.storedBytesSeen += byteSize;
    } catch (error) {
      this.fail(error);
    }
    return this.hasRoom;
  }

  detach({ bytes }: Entry): void {
    try {
      this.borrowed.get(bytes)?.detach();
      this.borrowed.delete(bytes);
    } catch (error) {
      this.fail(error);
    }
  }

  private finish(): Buffer {
    const end = Buffer.of(Opcode.end);
    this.isWhole = true;
    this.sweep();
    this.onEnd();
    return Buffer.concat([end, this.checksum?.update(Slice.of(end)).digest() ?? Buffer.alloc(CHECKSUM_SIZE)]);
  }

  private readonly fail = (error: unknown): void => {
    if (this.failure || this.isWhole) return;
    this.failure = error instanceof Error ? error : new Error(String(error));
    for (const value of this.large) value.letGo();
    this.large = [];
    this.borrowed.clear();
    this.records = new Spool(false);
    this.overflow = NOTHING;
    this.onEnd();
  };

  private nextChunk(): Buffer {
    if (!this.isInLargeValue) {
      if (this.large.length === 0 && this.records.byteSize < CHUNK_BYTES) this.walk();
      const chunk = this.records.take();
      this.isInLargeValue = this.large.length > 0 && this.records.byteSize === 0;
      return chunk ?? NOTHING;
    }
    const [value] = this.large;
    const { spool } = value;
    for (let left = MOST_PIECES; left > 0 && !value.isWritten && spool.byteSize < CHUNK_BYTES; left--) {
      value.advance();
    }
    const chunk = spool.take() ?? NOTHING;
    this.isInLargeValue = !value.isWritten || spool.byteSize > 0;
    if (!this.isInLargeValue) this.large.shift();
    if (this.large.length === 0) this.borrowed.clear();
    return chunk;
  }

  private get hasRoom(): boolean {
    return (
      this.storedBytesSeen < STEP_STORED_BYTES &&
      this.records.byteSize < CHUNK_BYTES &&
      this.large.length === 0
    );
  }

  private walk(): void {
    const { walks } = this;
    this.storedBytesSeen = 0;
    for (let left = this.batchesAStep; left >= 1 && walks.length > 0 && this.hasRoom; left--) {
      if (walks[0].advance()) walks.shift();
    }
    this.batchesAStep = Math.min(MOST_BATCHES, this.batchesAStep + BATCHES_GAINED_A_STEP);
  }

  private saveWhole(entry: Entry, databaseIndex: number): void {
    const { out } = this.records;
    if (out.length === 0 || databaseIndex !== this.selected)
      writeSelect(out, (this.selected = databaseIndex));
    this.writeOpcodes(out, entry);
    writeValue(out, entry, entry.key);
    this.records.cutIfFull();
  }

  private saveInPieces(entry: Entry, databaseIndex: number): void {
    const [type, Kind] = LARGE_KINDS[entry.typeName] ?? [Type.string];
    const spool = new Spool(this.records.out.compresses);
    writeSelect(spool.out, databaseIndex);
    this.writeOpcodes(spool.out, entry);
    spool.out.byte(type);
    spool.out.string(entry.key);
    if (Kind) this.large.push(new Kind({ entry, spool, onFailure: this.fail }));
    else {
      const string = new LargeString(entry.value(), spool);
      this.large.push(string);
      this.borrowed.set(entry.bytes, string);
    }
  }

  private writeOpcodes(out: RdbOutput, { deadline, access: word }: Entry): void {
    if (deadline !== undefined) {
      out.byte(Opcode.deadlineMs);
      out.timeMs(deadline);
    }
    if (this.useOpcode === undefined) return;
    const { access } = this.keyspace;
    out.byte(this.useOpcode);
    if (this.useOpcode === Opcode.frequency) out.byte(access.frequency(word));
    else out.count(Math.floor(access.idleMs(word) / 1000));
  }
}
