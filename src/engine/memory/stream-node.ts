/**
 * A run of a stream's entries in one block. An entry is known by its offset, which never changes: a deleted one
 * is only marked, and its bytes go with the node.
 *
 *   entry:  | size | flags | ms - first ms | sequence | name, value, ... | size, mirrored |
 *   flags:  | sequence width: 3 bits | ms width: 3 bits | shares names | deleted |
 *
 * Names and values are elements, and the size is written as an element's length is. An entry with the same
 * names as the node's first holds only its values.
 */
import type { Slice } from '../../bytes/slice.ts';
import { elementEnd, elementEquals, elementSize, elementStart, LONG, readElement } from './element.ts';
import { writeElement, writePrefix } from './element.ts';
import { Block } from './region.ts';
import { minus, plus, readUnsigned, StreamId, writeUnsigned, type Uint64 } from './stream-id.ts';
import type { Piece, PieceIndex } from './stream-index.ts';
import { countsBytes, entryBytes, headerBytes } from './stream-listpack-size.ts';

const DELETED = 1;
const SHARES_NAMES = 2;
const MS_SHIFT = 2;
const SEQUENCE_SHIFT = 5;
const WIDEST = 7;
const LONG_SIZE_BYTES = 5;
/** The most that an entry takes besides its elements. */
const FRAME_BYTES = 2 * LONG_SIZE_BYTES + 17;
/** A node expects to grow as long as the one before it did, up to this. */
const MOST_EXPECTED_BYTES = 4096;

/** Takes an entry's names and values in turn, after their number. A reply is one. */
export interface FieldSink {
  array(length: number): void;
  bulk(word: Slice): void;
}

function widthCodeOf(value: Uint64): number {
  if (typeof value === 'bigint' || value >= 2 ** 48) return WIDEST;
  return value >= 2 ** 32 ? 6 : (39 - Math.clz32(value)) >> 3;
}

/** The widest code stands for eight bytes. */
function widthOf(code: number): number {
  return code + ((code + 1) >> 3);
}

function msWidth(flags: number): number {
  return widthOf((flags >> MS_SHIFT) & WIDEST);
}

function sequenceWidth(flags: number): number {
  return widthOf(flags >> SEQUENCE_SHIFT);
}

/** Where the names and values start, for the entry at `start` in the bytes. */
function fieldsStart(bytes: Buffer, start: number): number {
  const flagsAt = elementStart(bytes, start);
  return flagsAt + 1 + msWidth(bytes[flagsAt]) + sequenceWidth(bytes[flagsAt]);
}

function elementsSize(words: readonly Slice[], from: number, step: number): number {
  let size = 0;
  for (let index = from; index < words.length; index += step) size += elementSize(words[index].length);
  return size;
}

export class StreamNode implements Piece<StreamNode> {
  readonly block: Block;
  /** The ids of the first and the last entry written, deleted or not. */
  readonly floorId: StreamId;
  lastId: StreamId;
  previous: StreamNode | undefined = undefined;
  next: StreamNode | undefined = undefined;
  liveCount = 0;
  deletedCount = 0;
  /** The offsets of the first entry that is not deleted, and of the end of the last. */
  head = 0;
  end = 0;
  private readonly nameCount: number;
  private uncountedListpackBytes: number;
  /** Where the last search ended. Readers mostly go on from there. */
  private finger = 0;

  private constructor(block: Block, floorId: StreamId, nameCount: number, listpackBytes: number) {
    this.block = block;
    this.floorId = this.lastId = floorId;
    this.nameCount = nameCount;
    this.uncountedListpackBytes = listpackBytes;
  }

  /** Adds a node with one entry to the end of an index. */
  static open(index: PieceIndex<StreamNode>, id: StreamId, words: readonly Slice[], from: number): void {
    const { last } = index;
    const expected = last && last.end <= MOST_EXPECTED_BYTES ? last.end : 0;
    const block = new Block(index.arena, Math.max(expected, FRAME_BYTES + elementsSize(words, from, 1)));
    const node = new StreamNode(block, id, (words.length - from) >> 1, headerBytes(words, from));
    if (last) index.splice(last, last.block.start + last.end, last.spareBytes, 0);
    index.addAfter(last, node);
    node.append(index, id, words, from);
  }

  get listpackBytes(): number {
    return this.uncountedListpackBytes + countsBytes(this.liveCount, this.deletedCount);
  }

  private get spareBytes(): number {
    return this.block.end - this.block.start - this.end;
  }

  copyTo(index: PieceIndex<StreamNode>): void {
    const block = Block.copyOf(index.arena, this.block);
    const copy = new StreamNode(block, this.floorId, this.nameCount, this.uncountedListpackBytes);
    copy.lastId = this.lastId;
    copy.liveCount = this.liveCount;
    copy.deletedCount = this.deletedCount;
    copy.head = this.head;
    copy.end = this.end;
    index.addAfter(index.last, copy);
  }

  /** The words from index `from` are names and values in turn. */
  append(index: PieceIndex<StreamNode>, id: StreamId, words: readonly Slice[], from: number): void {
    const { block } = this;
    const isFirst = this.end === 0;
    const sharesNames = !isFirst && this.hasNames(words, from);
    const firstWord = sharesNames ? from + 1 : from;
    const step = sharesNames ? 2 : 1;
    const msDelta = minus(id.ms, this.floorId.ms);
    const flags =
      (widthCodeOf(id.sequence) << SEQUENCE_SHIFT) |
      (widthCodeOf(msDelta) << MS_SHIFT) |
      (sharesNames ? SHARES_NAMES : 0);
    const inner = 1 + msWidth(flags) + sequenceWidth(flags) + elementsSize(words, firstWord, step);
    const size = inner + 2 < LONG ? inner + 2 : inner + 2 * LONG_SIZE_BYTES;
    if (size > this.spareBytes) index.splice(this, block.end, 0, size + (this.end >> 1));

    const { bytes } = block;
    let at = writePrefix(size, bytes, block.start + this.end);
    bytes[at] = flags;
    at = writeUnsigned(msDelta, bytes, at + 1, msWidth(flags));
    at = writeUnsigned(id.sequence, bytes, at, sequenceWidth(flags));
    for (let word = firstWord; word < words.length; word += step) at = writeElement(words[word], bytes, at);
    if (size < LONG) bytes[at] = size;
    else bytes[bytes.writeInt32LE(size, at)] = LONG;

    this.end += size;
    this.lastId = id;
    this.liveCount++;
    this.uncountedListpackBytes += entryBytes(id, this.floorId, words, from, isFirst || sharesNames);
  }

  markDeleted(offset: number): void {
    const { bytes, start } = this.block;
    bytes[elementStart(bytes, start + offset)] |= DELETED;
    this.liveCount--;
    this.deletedCount++;
    if (offset === this.head) this.head = this.liveAfter(offset);
  }

  /** The next entry that is not deleted, or `end`. */
  liveAfter(offset: number): number {
    const { bytes, start } = this.block;
    let at = offset;
    do {
      const size = bytes[start + at];
      at += size === LONG ? bytes.readInt32LE(start + at + 1) : size;
    } while (at < this.end && this.isDeleted(at));
    return at;
  }

  /** For an offset past `head`. */
  liveBefore(offset: number): number {
    const { bytes, start } = this.block;
    let at = offset;
    do {
      const size = bytes[start + at - 1];
      at -= size === LONG ? bytes.readInt32LE(start + at - LONG_SIZE_BYTES) : size;
    } while (this.isDeleted(at));
    return at;
  }

  /** The first entry that is neither deleted nor before an id, or `end`. */
  seek(id: StreamId): number {
    if (this.lastId.isBefore(id)) return this.end;
    if (!this.floorId.isBefore(id)) return this.head;
    let at = Math.max(this.finger, this.head);
    if (at < this.end && this.isDeleted(at)) at = this.liveAfter(at);
    while (at > this.head && (at === this.end || this.compareAt(at, id) > 0)) at = this.liveBefore(at);
    while (at < this.end && this.compareAt(at, id) < 0) at = this.liveAfter(at);
    return (this.finger = at);
  }

  idAt(offset: number): StreamId {
    return new StreamId(this.msAt(offset), this.sequenceAt(offset));
  }

  /** Negative when the entry comes before the id. */
  compareAt(offset: number, id: StreamId): number {
    const ms = this.msAt(offset);
    if (ms !== id.ms) return ms < id.ms ? -1 : 1;
    const sequence = this.sequenceAt(offset);
    if (sequence === id.sequence) return 0;
    return sequence < id.sequence ? -1 : 1;
  }

  writeFields(offset: number, sink: FieldSink): void {
    const { bytes, start } = this.block;
    let at = fieldsStart(bytes, start + offset);
    if (bytes[elementStart(bytes, start + offset)] & SHARES_NAMES) {
      sink.array(this.nameCount * 2);
      for (let left = this.nameCount, nameAt = fieldsStart(bytes, start); left > 0; left--) {
        const name = readElement(bytes, nameAt);
        const value = readElement(bytes, at);
        sink.bulk(name);
        sink.bulk(value);
        nameAt = elementEnd(bytes, name.end);
        at = value.end;
      }
      return;
    }
    const size = bytes[start + offset];
    const end =
      start + offset + (size === LONG ? bytes.readInt32LE(start + offset + 1) - LONG_SIZE_BYTES : size - 1);
    let count = 0;
    for (let wordAt = at; wordAt < end; wordAt = elementEnd(bytes, wordAt)) count++;
    sink.array(count);
    for (; at < end; at = elementEnd(bytes, at)) sink.bulk(readElement(bytes, at));
  }

  private isDeleted(offset: number): boolean {
    const { bytes, start } = this.block;
    return (bytes[elementStart(bytes, start + offset)] & DELETED) !== 0;
  }

  private msAt(offset: number): Uint64 {
    const { bytes, start } = this.block;
    const flagsAt = elementStart(bytes, start + offset);
    return plus(this.floorId.ms, readUnsigned(bytes, flagsAt + 1, msWidth(bytes[flagsAt])));
  }

  private sequenceAt(offset: number): Uint64 {
    const { bytes, start } = this.block;
    const flagsAt = elementStart(bytes, start + offset);
    return readUnsigned(bytes, flagsAt + 1 + msWidth(bytes[flagsAt]), sequenceWidth(bytes[flagsAt]));
  }

  private hasNames(words: readonly Slice[], from: number): boolean {
    if (words.length - from !== this.nameCount * 2) return false;
    const { bytes, start } = this.block;
    for (let index = from, at = fieldsStart(bytes, start); index < words.length; index += 2) {
      if (!elementEquals(bytes, at, words[index])) return false;
      at = elementEnd(bytes, elementEnd(bytes, at));
    }
    return true;
  }
}
