import type { Arena, Ref } from '../memory/arena.ts';
import { requestBytes } from '../memory/system-memory.ts';
import { readDeadlineMs, readHeapPosition, writeHeapPosition } from './record.ts';

const CHUNK_BITS = 12;
const CHUNK_MASK = (1 << CHUNK_BITS) - 1;
const FIRST_CAPACITY = 16;
const ITEM_BYTES = 12;

/**
 * A database's volatile keys, soonest first, so that expiry needs one timer and no sampling.
 *
 * It is a four-way heap of (time, record), kept in chunks so that growing it never copies much. Each record
 * knows its position. Putting off a deadline, as a sliding TTL does on every request, changes only the
 * record: the heap's time is a lower bound, corrected when it comes to the top.
 */
export class DeadlineHeap {
  size = 0;
  private readonly arena: Arena;
  private readonly times: Float64Array[] = [];
  private readonly refs: Int32Array[] = [];
  private capacity = 0;

  constructor(arena: Arena) {
    this.arena = arena;
  }

  /** No key's deadline is earlier than this. */
  get earliestMs(): number {
    return this.size === 0 ? Infinity : this.timeAt(0);
  }

  refAt(position: number): Ref {
    return this.refs[position >> CHUNK_BITS][position & CHUNK_MASK];
  }

  /** The record with the soonest deadline; or 0 if the top was out of date, and then it is worth asking again. */
  soonest(): Ref {
    const ref = this.refAt(0);
    const deadlineMs = readDeadlineMs(this.arena.pageOf(ref), ref);
    if (deadlineMs === this.timeAt(0)) return ref;
    this.sink(0, deadlineMs, ref);
    return 0;
  }

  /** Makes sure that the next `add` needs no memory. */
  reserve(): void {
    if (this.size < this.capacity) return;
    const chunk = this.size >> CHUNK_BITS;
    const length = chunk > 0 ? CHUNK_MASK + 1 : Math.max(FIRST_CAPACITY, this.size * 2);
    const { buffer } = requestBytes(length * ITEM_BYTES);
    const times = new Float64Array(buffer, 0, length);
    const refs = new Int32Array(buffer, times.byteLength, length);
    if (chunk < this.times.length) {
      times.set(this.times[chunk]);
      refs.set(this.refs[chunk]);
    }
    this.times[chunk] = times;
    this.refs[chunk] = refs;
    this.resize((chunk << CHUNK_BITS) + length);
  }

  add(ref: Ref, deadlineMs: number): void {
    this.reserve();
    this.rise(this.size++, deadlineMs, ref);
  }

  /** The record's deadline has become earlier. */
  bringForward(ref: Ref, deadlineMs: number): void {
    const position = this.positionOf(ref);
    if (deadlineMs < this.timeAt(position)) this.rise(position, deadlineMs, ref);
  }

  /** The record has moved here, with its trailer. */
  moved(ref: Ref): void {
    const position = this.positionOf(ref);
    this.refs[position >> CHUNK_BITS][position & CHUNK_MASK] = ref;
  }

  remove(ref: Ref): void {
    const position = this.positionOf(ref);
    const last = --this.size;
    if (position < last) {
      const time = this.timeAt(last);
      if (time < this.timeAt(position)) this.rise(position, time, this.refAt(last));
      else this.sink(position, time, this.refAt(last));
    }
    if (this.capacity - this.size > 2 << CHUNK_BITS) {
      this.times.pop();
      this.refs.pop();
      this.resize(this.capacity - CHUNK_MASK - 1);
    }
  }

  /** The heap has no use after this. */
  release(): void {
    this.resize(0);
  }

  private resize(capacity: number): void {
    this.arena.sideBytes += (capacity - this.capacity) * ITEM_BYTES;
    this.capacity = capacity;
  }

  private positionOf(ref: Ref): number {
    return readHeapPosition(this.arena.pageOf(ref), ref);
  }

  private timeAt(position: number): number {
    return this.times[position >> CHUNK_BITS][position & CHUNK_MASK];
  }

  private put(position: number, time: number, ref: Ref): void {
    this.times[position >> CHUNK_BITS][position & CHUNK_MASK] = time;
    this.refs[position >> CHUNK_BITS][position & CHUNK_MASK] = ref;
    writeHeapPosition(this.arena.pageOf(ref), ref, position);
  }

  private rise(from: number, time: number, ref: Ref): void {
    let position = from;
    while (position > 0) {
      const parent = (position - 1) >> 2;
      if (this.timeAt(parent) <= time) break;
      this.put(position, this.timeAt(parent), this.refAt(parent));
      position = parent;
    }
    this.put(position, time, ref);
  }

  private sink(from: number, time: number, ref: Ref): void {
    let position = from;
    for (let first = position * 4 + 1; first < this.size; first = position * 4 + 1) {
      let soonest = first;
      for (let child = Math.min(first + 3, this.size - 1); child > first; child--) {
        if (this.timeAt(child) < this.timeAt(soonest)) soonest = child;
      }
      if (this.timeAt(soonest) >= time) break;
      this.put(position, this.timeAt(soonest), this.refAt(soonest));
      position = soonest;
    }
    this.put(position, time, ref);
  }
}
