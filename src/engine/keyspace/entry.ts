import type { Int64 } from '../../bytes/integer.ts';
import { copyBytes, Slice } from '../../bytes/slice.ts';
import { failure } from '../errors.ts';
import { NO_PAGE, type Page, type Ref } from '../memory/arena.ts';
import { elementEnd, elementSize, elementStart, LONG, writeElement, writePrefix } from '../memory/element.ts';
import { refit, type Box, type Region } from '../memory/region.ts';
import type { Database } from './database.ts';
import {
  BOXED,
  copyTrailer,
  ENCODING_MASK,
  ENCODING_SHIFT,
  FLAGS_OFFSET,
  NAME_OFFSET,
  readDeadlineMs,
  readExactDeadline,
  SAVED,
  TRAILER_SIZE,
  TYPE_MASK,
  TYPE_NAMES,
  VOLATILE,
  writeDeadline,
  type TypeName,
} from './record.ts';

const BOX_ID_SIZE = 4;
/** Observers get a key as a string, with a channel's name in front, and V8 has no string of 512 MB. */
const LONGEST_KEY_BYTES = 2 ** 28;

/**
 * A handle on one key's record, or on the place for it, for the length of one command. As a region it is the
 * key's value. A change made through one handle outdates any other on the same key.
 */
export class Entry implements Region {
  readonly db: Database;
  readonly key: Slice;
  readonly hash: number;
  ref: Ref = 0;
  /** SAVED if a record that is created through this handle is to have that flag. */
  private birthFlags = 0;
  private page: Page = NO_PAGE;
  private base = 0;
  bytes: Buffer = NO_PAGE.bytes;
  start = 0;
  end = 0;

  constructor(db: Database, key: Slice, hash: number, ref: Ref) {
    this.db = db;
    this.key = key;
    this.hash = hash;
    if (ref !== 0) this.pointAt(ref);
  }

  get exists(): boolean {
    return this.ref !== 0;
  }

  private get flags(): number {
    return this.bytes[this.base + FLAGS_OFFSET];
  }

  private set flags(flags: number) {
    this.bytes[this.base + FLAGS_OFFSET] = flags;
  }

  /** An index into TYPE_NAMES. */
  get type(): number {
    return this.flags & TYPE_MASK;
  }

  get typeName(): TypeName {
    return TYPE_NAMES[this.type];
  }

  /** From 0 to 3, with a meaning that each type gives. */
  get encoding(): number {
    return (this.flags & ENCODING_MASK) >> ENCODING_SHIFT;
  }

  set encoding(encoding: number) {
    this.flags = (this.flags & ~ENCODING_MASK) | (encoding << ENCODING_SHIFT);
  }

  /** When or how often the key was used, as `Access` records it. */
  get access(): number {
    return this.page.words[this.base >> 2];
  }

  set access(access: number) {
    this.page.words[this.base >> 2] = access;
  }

  get isVolatile(): boolean {
    return (this.flags & VOLATILE) !== 0;
  }

  /** Whether the running snapshot is to pass this key over. It can be set before the key exists. */
  get isSaved(): boolean {
    return this.exists && (this.flags & SAVED) !== 0;
  }

  set isSaved(isSaved: boolean) {
    this.birthFlags = isSaved ? SAVED : 0;
    if (this.exists) this.flags = (this.flags & ~SAVED) | this.birthFlags;
  }

  get deadline(): Int64 | undefined {
    return this.isVolatile ? readExactDeadline(this.page, this.ref) : undefined;
  }

  /** For a volatile key. */
  get deadlineMs(): number {
    return readDeadlineMs(this.page, this.ref);
  }

  get box(): Box | undefined {
    return this.flags & BOXED ? this.db.keyspace.boxes.get(this.boxId) : undefined;
  }

  /** For a boxed key. It goes with the value when that is renamed or moved. */
  get boxId(): number {
    return this.page.view.getInt32(this.start, true);
  }

  /** The bytes that the key holds in the arena. */
  get byteSize(): number {
    return this.page.slotSize + (this.box?.byteSize ?? 0);
  }

  value(): Slice {
    return new Slice(this.bytes, this.start, this.end);
  }

  /** Creates or overwrites the key, with a value of `length` unset bytes. */
  reset(type: number, length: number, deadline: Int64 | undefined, announces = true): void {
    const { db, key } = this;
    const size = NAME_OFFSET + elementSize(key.length) + elementSize(length);
    const sizeWithTrailer = deadline === undefined ? size : size + TRAILER_SIZE;
    if (deadline !== undefined) db.deadlines.reserve();
    const isNew = this.ref === 0;
    if (isNew) {
      if (key.length > LONGEST_KEY_BYTES) throw failure('a key can be at most 256 MB long');
      this.locate(db.table.add(this.hash, sizeWithTrailer));
      this.access = db.keyspace.access.initial();
      this.flags = this.birthFlags | type;
      writeElement(key, this.bytes, this.base + NAME_OFFSET);
    } else {
      const ref = refit(db.table.arena, this.ref, sizeWithTrailer);
      this.releaseBox();
      if (deadline === undefined) this.persist();
      if (ref !== this.ref) this.moveTo(ref, this.valueOffset());
      this.flags = (this.flags & (VOLATILE | SAVED)) | type;
    }
    this.start = writePrefix(length, this.bytes, this.base + this.valueOffset());
    this.end = this.start + length;
    if (deadline !== undefined) this.setDeadline(deadline);
    if (isNew && announces) db.keyspace.report(db, key, 'new');
  }

  splice(at: number, removed: number, inserted: number): number {
    if (removed === inserted) return at;
    const { bytes, start, end } = this;
    const { arena } = this.db.table;
    const length = end - start - removed + inserted;
    // A long prefix stays long, so that a value which shrinks never has to move.
    const isLong = length >= LONG || start - this.base - this.valueOffset() > 1;
    const startOffset = this.valueOffset() + (isLong ? 5 : 1);
    const size = startOffset + length + (this.isVolatile ? TRAILER_SIZE : 0);
    const ref = startOffset === start - this.base ? refit(arena, this.ref, size) : arena.allocate(size);
    if (ref === this.ref) {
      if (at + removed < end) bytes.copyWithin(at + inserted, at + removed, end);
    } else {
      const page = arena.pageOf(ref);
      const gap = copyBytes(bytes, start, at, page.bytes, page.offsetOf(ref) + startOffset);
      copyBytes(bytes, at + removed, end, page.bytes, gap + inserted);
      this.moveTo(ref, this.valueOffset());
    }
    this.start = writePrefix(length, this.bytes, this.base + this.valueOffset(), isLong);
    this.end = this.start + length;
    return this.start + at - start;
  }

  /** Replaces the whole value with a copy of other bytes. */
  assign(value: Slice): void {
    const at = this.splice(this.start, this.end - this.start, value.length);
    value.copyTo(this.bytes, at);
  }

  /** Replaces a packed value with a box, which the key owns from now on. */
  setBox(box: Box): void {
    const id = this.db.keyspace.boxes.add(box);
    try {
      this.splice(this.start, this.end - this.start, BOX_ID_SIZE);
    } catch (error) {
      this.db.keyspace.boxes.release(id);
      throw error;
    }
    this.bytes.writeInt32LE(id, this.start);
    this.flags |= BOXED;
  }

  /** Overwrites this key with another key's value and type. Its box, if it has one, is moved here. */
  takeValue(source: Entry, deadline: Int64 | undefined, announces = true): void {
    this.reset(source.type, source.end - source.start, deadline, announces);
    source.value().copyTo(this.bytes, this.start);
    this.flags |= source.flags & (ENCODING_MASK | BOXED);
    source.flags &= ~BOXED;
  }

  /** Overwrites this key with a copy of another key's value and deadline. */
  copyValue(source: Entry): void {
    const box = source.box?.clone();
    try {
      this.reset(source.type, source.end - source.start, source.deadline);
    } catch (error) {
      if (box) this.db.keyspace.boxes.discard(box);
      throw error;
    }
    source.value().copyTo(this.bytes, this.start);
    this.encoding = source.encoding;
    if (box) this.setBox(box);
  }

  setDeadline(deadline: Int64): void {
    const { db } = this;
    const deadlineMs = Number(deadline);
    if (this.isVolatile) {
      if (deadlineMs < this.deadlineMs) db.deadlines.bringForward(this.ref, deadlineMs);
    } else {
      db.deadlines.reserve();
      const size = this.end - this.base;
      if (size + TRAILER_SIZE > this.page.slotSize) {
        this.moveTo(db.table.arena.allocate(size + TRAILER_SIZE), size);
        this.pointAt(this.ref);
      }
      this.flags |= VOLATILE;
      db.deadlines.add(this.ref, deadlineMs);
    }
    writeDeadline(this.page, this.ref, deadline);
    db.keyspace.expiry.expect(deadlineMs);
  }

  /** Removes the deadline, and returns whether there was one. */
  persist(): boolean {
    if (!this.isVolatile) return false;
    this.db.deadlines.remove(this.ref);
    this.flags &= ~VOLATILE;
    return true;
  }

  remove(): void {
    this.persist();
    this.releaseBox();
    this.db.table.remove(this.hash, this.ref);
    this.ref = 0;
  }

  /** For a value that is about to be overwritten or freed. */
  releaseBox(): void {
    if (this.flags & BOXED) this.db.keyspace.boxes.release(this.boxId);
  }

  private valueOffset(): number {
    return NAME_OFFSET + elementSize(this.key.length);
  }

  private locate(ref: Ref): void {
    const page = this.db.table.arena.pageOf(ref);
    this.ref = ref;
    this.page = page;
    this.base = page.offsetOf(ref);
    this.bytes = page.bytes;
  }

  private pointAt(ref: Ref): void {
    this.locate(ref);
    const valueAt = this.base + this.valueOffset();
    this.start = elementStart(this.bytes, valueAt);
    this.end = elementEnd(this.bytes, valueAt);
  }

  /** Moves the record's first `length` bytes and its trailer to a new allocation. */
  private moveTo(ref: Ref, length: number): void {
    const { db, page, base, ref: old } = this;
    this.locate(ref);
    copyBytes(page.bytes, base, base + length, this.bytes, this.base);
    if (this.isVolatile) {
      copyTrailer(page, old, this.page, ref);
      db.deadlines.moved(ref);
    }
    db.table.replace(this.hash, old, ref);
  }
}
