import type { Slice } from '../../bytes/slice.ts';
import type { Arena } from './arena.ts';
import type { StreamId } from './stream-id.ts';
import { PieceIndex } from './stream-index.ts';
import { StreamNode, type FieldSink } from './stream-node.ts';

/** The most that one entry's names and values, or one node, may take. */
export const LARGEST_NODE_BYTES = 2 ** 30;

/** When a node is full. 0 is no limit. */
export interface NodeLimits {
  readonly 'stream-node-max-bytes': number;
  readonly 'stream-node-max-entries': number;
}

/** Which of the oldest entries to remove. */
export interface Trim {
  /** The length to come down to, or the lowest id to keep. */
  readonly threshold: number | StreamId;
  /** Only whole nodes go. */
  readonly isApproximate: boolean;
  /** The most entries that may go. */
  readonly limit: number;
}

/** The bytes of the words from index `from`. */
export function totalLength(words: readonly Slice[], from: number): number {
  let length = 0;
  for (let index = from; index < words.length; index++) length += words[index].length;
  return length;
}

/** Stands on an entry, and is good until the stream's entries next change. */
export class StreamCursor {
  node: StreamNode;
  offset: number;

  constructor(node: StreamNode, offset: number) {
    this.node = node;
    this.offset = offset;
  }

  get id(): StreamId {
    return this.node.idAt(this.offset);
  }

  clone(): StreamCursor {
    return new StreamCursor(this.node, this.offset);
  }

  writeFields(sink: FieldSink): void {
    this.node.writeFields(this.offset, sink);
  }

  /** Each returns false when there is no such entry, and the cursor is then of no more use. */
  next(): boolean {
    this.offset = this.node.liveAfter(this.offset);
    return this.settle();
  }

  previous(): boolean {
    while (this.offset === this.node.head) {
      if (!this.node.previous) return false;
      this.node = this.node.previous;
      this.offset = this.node.end;
    }
    this.offset = this.node.liveBefore(this.offset);
    return true;
  }

  /** Moves on from the end of a node. */
  settle(): boolean {
    while (this.offset === this.node.end) {
      if (!this.node.next) return false;
      this.node = this.node.next;
      this.offset = this.node.head;
    }
    return true;
  }

  /** How many entries there are from this one to an id, included, or `most` if there are more. */
  countTo(bound: StreamId, most: number, isBackward = false): number {
    const walker = this.clone();
    const beyond = isBackward ? -1 : 1;
    let count = 0;
    while (count < most) {
      const { node, offset } = walker;
      if (!isBackward && offset === node.head && !bound.isBefore(node.lastId)) {
        count += node.liveCount;
        walker.offset = node.end;
        if (!walker.settle()) break;
      } else {
        if (node.compareAt(offset, bound) === beyond) break;
        count++;
        if (!(isBackward ? walker.previous() : walker.next())) break;
      }
    }
    return count < most ? count : most | 0;
  }
}

/** A stream's entries, in the order of their ids. */
export class StreamEntries {
  length = 0;
  readonly nodes: PieceIndex<StreamNode>;

  constructor(arena: Arena) {
    this.nodes = new PieceIndex(arena);
  }

  /** The first entry that is not before an id. */
  from(id: StreamId): StreamCursor | undefined {
    const node = this.nodes.find(id);
    const cursor = node && new StreamCursor(node, node.seek(id));
    return cursor?.settle() ? cursor : undefined;
  }

  /** The last entry that is not past an id. */
  upTo(id: StreamId): StreamCursor | undefined {
    const node = this.nodes.find(id);
    if (!node) return undefined;
    const cursor = new StreamCursor(node, node.seek(id));
    const isOnId = cursor.offset < node.end && node.compareAt(cursor.offset, id) === 0;
    return isOnId || cursor.previous() ? cursor : undefined;
  }

  find(id: StreamId): StreamCursor | undefined {
    const cursor = this.from(id);
    return cursor?.node.compareAt(cursor.offset, id) === 0 ? cursor : undefined;
  }

  /** The id must be past every entry's. The words from index `from` are names and values in turn. */
  append(id: StreamId, words: readonly Slice[], from: number, limits: NodeLimits): void {
    const { nodes } = this;
    // XSETID can take ids back to before a node that has only deleted entries left.
    if (nodes.last?.liveCount === 0 && !nodes.last.lastId.isBefore(id)) nodes.remove(nodes.last);
    const { last } = nodes;
    if (last && hasRoom(last, totalLength(words, from), limits)) last.append(nodes, id, words, from);
    else StreamNode.open(nodes, id, words, from);
    this.length++;
  }

  delete(id: StreamId): boolean {
    const cursor = this.find(id);
    if (!cursor) return false;
    if (cursor.node.liveCount === 1) this.nodes.remove(cursor.node);
    else cursor.node.markDeleted(cursor.offset);
    this.length--;
    return true;
  }

  /** Returns how many entries went. */
  trim({ threshold, isApproximate, limit }: Trim): number {
    const { nodes, length } = this;
    const isById = typeof threshold !== 'number';
    for (let node = nodes.first; node && (isById || this.length > threshold); node = nodes.first) {
      if (length - this.length + node.liveCount > limit) break;
      if (isById ? node.lastId.isBefore(threshold) : this.length - node.liveCount >= threshold) {
        this.length -= node.liveCount;
        nodes.remove(node);
        continue;
      }
      if (!isApproximate) this.trimWithin(node, threshold);
      break;
    }
    return length - this.length;
  }

  copyFrom(source: StreamEntries): void {
    for (let node = source.nodes.first; node; node = node.next) node.copyTo(this.nodes);
    this.length = source.length;
  }

  private trimWithin(node: StreamNode, threshold: number | StreamId): void {
    for (; node.liveCount > 0; this.length--) {
      const isKept =
        typeof threshold === 'number' ? this.length <= threshold : node.compareAt(node.head, threshold) >= 0;
      if (isKept) return;
      node.markDeleted(node.head);
    }
  }
}

function hasRoom(node: StreamNode, addedBytes: number, limits: NodeLimits): boolean {
  const mostEntries = limits['stream-node-max-entries'];
  if (mostEntries > 0 && node.liveCount + node.deletedCount >= mostEntries) return false;
  const mostBytes = Math.min(limits['stream-node-max-bytes'] || LARGEST_NODE_BYTES, LARGEST_NODE_BYTES);
  return node.listpackBytes + addedBytes < mostBytes;
}
