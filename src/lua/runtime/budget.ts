/**
 * Keeps a script within its time and memory.
 *
 * Work burns fuel, about one unit for each node of the syntax tree. When the fuel runs out, a checkpoint reads the
 * clock, and at most once a millisecond the size of the heap. Scripts are synchronous, so one meter serves them all.
 */
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { LimitError } from './errors.ts';

export interface Limits {
  timeMs: number;
  /** How much the heap may grow, garbage aside. */
  memoryBytes: number;
}

const FULL_TANK = 32_768;
/** Work on a string up to this long is not charged by its length. */
const SHORT_STRING_BYTES = 1024;
const LONG_STRING_BYTES = 256 * 1024;
/** The part of V8's heap limit that only new objects can use. */
const YOUNG_HEAP_BYTES = 48 * 2 ** 20;

const SHALLOW_STACK_SLOTS = 4096;
const HOST_STACK_SLOTS = 16_384;

export const meter = {
  fuel: FULL_TANK,
  /** An estimate of the machine stack that Lua calls now hold, in words. */
  stackSlots: 0,
  lastByteRead: 0,
};

let limits: Limits = { timeMs: Infinity, memoryBytes: Infinity };
// Zero until the first checkpoint, so that a short script reads neither clock nor heap.
let deadlineMs = 0;
let heapAtStart = 0;
let heapToCollectAt = 0;
let heapReadAtMs = 0;
let isHeapFull = false;
let collector: (() => void) | undefined;
let stackProbe: undefined[] | undefined;

/** Begins a run under these limits. */
export function startBudget(runLimits: Limits): void {
  limits = runLimits;
  deadlineMs = heapAtStart = heapToCollectAt = meter.stackSlots = 0;
  // Fuel carries over, so that many short runs which each keep a little memory are looked at too.
  if (isHeapFull) meter.fuel = heapReadAtMs = 0;
}

export function checkpoint(): void {
  const nowMs = performance.now();
  meter.fuel = FULL_TANK;
  if (deadlineMs === 0) deadlineMs = nowMs + limits.timeMs;
  if (nowMs > deadlineMs) throw new LimitError('time', `of ${limits.timeMs} ms`);
  if (nowMs - heapReadAtMs < 1) return;
  heapReadAtMs = nowMs;
  checkHeap(0);
}

/** Charges for work done outside compiled code. */
export function spend(units: number): void {
  if ((meter.fuel -= units) < 0) checkpoint();
}

/** Charges for comparing or hashing a value, if it is a long string. */
export function spendOnReading(value: unknown): void {
  if (typeof value === 'string' && value.length > SHORT_STRING_BYTES) spend(value.length >> 6);
}

/** Charges for a string or buffer that is about to be made. */
export function reserve(bytes: number): void {
  if (bytes > LONG_STRING_BYTES) checkHeap(bytes);
  spend(Math.min(bytes / 64, FULL_TANK + 1) | 0);
}

/** Charges for a string that was joined from pieces. */
export function joined(text: string): string {
  return text.length > SHORT_STRING_BYTES ? joinedLong(text) : text;
}

function joinedLong(text: string): string {
  reserve(text.length);
  // V8 joins lazily. Reading a byte makes it allocate now, just after the check, and not at some unchecked moment.
  meter.lastByteRead = text.charCodeAt(0);
  return text;
}

/** The bytes by which the heap has grown during this run. */
export function heapGrowth(): number {
  const used = getHeapStatistics().used_heap_size;
  heapAtStart ||= used;
  return Math.max(0, used - heapAtStart);
}

function checkHeap(comingBytes: number): void {
  const { used_heap_size: used, heap_size_limit: heapLimit } = getHeapStatistics();
  heapAtStart ||= used;
  const safeHeap = (heapLimit - YOUNG_HEAP_BYTES) * 0.85;
  if (used + comingBytes <= Math.max(heapToCollectAt, heapAtStart + allowance(safeHeap))) {
    isHeapFull = false;
    return;
  }
  collectGarbage();
  const live = getHeapStatistics().used_heap_size;
  heapAtStart = Math.min(heapAtStart, live);
  isHeapFull = live > safeHeap;
  const allowed = allowance(safeHeap);
  if (live + comingBytes > heapAtStart + allowed) {
    throw new LimitError('memory', `of ${Math.max(0, Math.round(allowed / 2 ** 20))} MB`);
  }
  heapToCollectAt = live + allowed / 4;
}

/** A growing array briefly takes two and a half times its size, hence a third of the room. */
function allowance(safeHeap: number): number {
  return Math.min(limits.memoryBytes, (safeHeap - heapAtStart) / 3);
}

/** Only a full collection tells garbage from live data, and this is Node's one synchronous way to ask for it. */
function collectGarbage(): void {
  collector ??= globalThis.gc;
  if (!collector) {
    setFlagsFromString('--expose-gc');
    collector = runInNewContext('gc') as () => void;
    setFlagsFromString('--no-expose-gc');
  }
  collector();
}

/** Overflows the stack now if it is nearly full, so that it cannot overflow halfway through the host's next change. */
export function ensureStackRoom(): void {
  if (meter.stackSlots < SHALLOW_STACK_SLOTS) return;
  Reflect.apply(
    Function.prototype as () => void,
    undefined,
    (stackProbe ??= Array.from({ length: HOST_STACK_SLOTS })),
  );
}
