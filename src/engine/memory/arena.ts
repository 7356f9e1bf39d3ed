/**
 * All stored data lives in pages of bytes outside the JavaScript heap, so the garbage collector never
 * walks it and its size is known exactly. A page is cut into equal slots of one size class.
 *
 *   Ref:  | page: 18 bits | slot: 14 bits |      0 is "nothing"
 *
 * A free slot's first word holds the next free slot of its page. A class starts with small pages and doubles
 * them, and a page goes back to the system when its last slot is freed.
 */

import type { Slice } from '../../bytes/slice.ts';
import {
  FULL_PAGE,
  OutOfMemoryError,
  requestBytes,
  requestFullPage,
  reserve,
  returnPage,
} from './system-memory.ts';

/** The address of an allocation. */
export type Ref = number;

export { OutOfMemoryError };

const SLOT_BITS = 14;
const SLOT_MASK = (1 << SLOT_BITS) - 1;
const MOST_PAGES = 2 ** (32 - SLOT_BITS);
const SMALLEST_PAGE = 1024;
const LARGEST_ALLOCATION = 2 ** 31 - 2 ** 27;
const NO_SLOT = -1;
/** Generous bounds on what storing items takes beyond their bytes: slots, nodes, splits and conversions. */
const ITEM_OVERHEAD_BYTES = 96;
const GROWTH_BYTES = 2 * 2 ** 20;
const SPARE_PAGES = 1024;
/** Up to this many, a loop copies faster than a call does. */
const FEW_WORDS = 64;

/** Sizes step by 4 bytes up to 64, then by an eighth of each power of two. */
function classOf(size: number): number {
  if (size <= 64) return (size + 3) >> 2;
  const shift = 28 - Math.clz32(size - 1);
  return (shift << 3) + ((size - 1) >> shift) - 15;
}

function slotSizeOf(sizeClass: number): number {
  return sizeClass <= 16 ? sizeClass << 2 : (((sizeClass - 1) & 7) + 9) << (((sizeClass - 1) >> 3) + 1);
}

class SizeClass {
  readonly slotSize: number;
  /** Pages with a free slot. The last one is filled first. */
  readonly open: Page[] = [];
  /** Without one, a key that comes and goes would make and drop a page each time. */
  readonly keepsEmptyPage: boolean;
  heldBytes = 0;

  constructor(slotSize: number, keepsEmptyPage = slotSize <= FULL_PAGE) {
    this.slotSize = slotSize;
    this.keepsEmptyPage = keepsEmptyPage;
  }
}

export class Page {
  readonly bytes: Buffer;
  readonly words: Int32Array;
  /** Only slots above 64 bytes are aligned for doubles. */
  readonly doubles: Float64Array;
  /** For a double at any offset. */
  readonly view: DataView;
  readonly slotSize: number;
  readonly slotCount: number;
  readonly index: number;
  readonly sizeClass: SizeClass;
  usedSlots = 0;
  firstFree = NO_SLOT;
  /** Where it stands in its class's `open` list. */
  openAt = 0;
  /** It is being emptied, so nothing new is put in it. */
  isDraining = false;

  constructor(index: number, sizeClass: SizeClass, bytes: Buffer) {
    this.bytes = bytes;
    this.words = new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length >> 2);
    this.doubles = new Float64Array(bytes.buffer, bytes.byteOffset, bytes.length >> 3);
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.slotSize = sizeClass.slotSize;
    this.slotCount = (bytes.length / sizeClass.slotSize) | 0;
    this.index = index;
    this.sizeClass = sizeClass;
  }

  /** Where an allocation starts in `bytes`. */
  offsetOf(ref: Ref): number {
    return Math.imul(ref & SLOT_MASK, this.slotSize);
  }
}

export const NO_PAGE = new Page(0, new SizeClass(4), Buffer.alloc(0));

function pageBytes(slotSize: number, wantedBytes: number): Buffer {
  const slotCount = Math.min(SLOT_MASK + 1, Math.max(1, Math.floor(wantedBytes / slotSize)));
  const spareBytes = FULL_PAGE - slotSize * slotCount;
  try {
    // Pages of one size can pass from one class to another, which is worth a few bytes at the end of each.
    const isFull = spareBytes >= 0 && spareBytes < Math.min(slotSize, FULL_PAGE / 8);
    return isFull ? requestFullPage() : requestBytes(slotSize * slotCount);
  } catch (error) {
    const smallest = reserve.take(slotSize * Math.ceil(SMALLEST_PAGE / slotSize));
    if (!smallest) throw error;
    return smallest;
  }
}

export class Arena {
  /** The bytes of all slots in use. */
  usedBytes = 0;
  /** The bytes of indexes that belong to this data and are kept outside its pages. */
  sideBytes = 0;
  /** The part of `sideBytes` that is on the JavaScript heap. */
  objectBytes = 0;
  /** The bytes of all pages. */
  heldBytes = 0;
  private readonly pages: Page[] = [NO_PAGE];
  private readonly vacantPages: number[] = [];
  private readonly classes: (SizeClass | undefined)[] = Array.from({
    length: classOf(LARGEST_ALLOCATION) + 1,
  });

  /** Counts JavaScript objects that belong to this data as they come or, with a negative size, go. */
  countObjects(bytes: number): void {
    this.sideBytes += bytes;
    this.objectBytes += bytes;
  }

  pageOf(ref: Ref): Page {
    return this.pages[ref >>> SLOT_BITS];
  }

  /** The bytes that an allocation really has, which is at least what was asked for. */
  sizeOf(ref: Ref): number {
    return this.pageOf(ref).slotSize;
  }

  /** Whether an allocation can hold `size` bytes without wasting much. The slack stops it moving to and fro. */
  suits(ref: Ref, size: number): boolean {
    const slotSize = this.sizeOf(ref);
    return size <= slotSize && slotSize - size <= 8 + (slotSize >> 2);
  }

  /** Throws OutOfMemoryError unless these items can all be stored, with the growth that they may cause. */
  prepareFor(items: readonly Slice[]): void {
    let bytes = 0;
    for (const item of items) bytes += item.length * 2 + ITEM_OVERHEAD_BYTES;
    this.prepare(bytes);
  }

  /** The same for small allocations that add up to at most so many bytes. */
  prepare(byteCount: number): void {
    const bytes = byteCount + GROWTH_BYTES;
    const freePages = MOST_PAGES - this.pages.length + this.vacantPages.length;
    if (freePages < SPARE_PAGES + bytes / (FULL_PAGE / 4)) throw new OutOfMemoryError();
    reserve.ensure(bytes);
  }

  /** The contents are whatever was there before. Throws OutOfMemoryError, and then nothing has changed. */
  allocate(size: number): Ref {
    if (size > LARGEST_ALLOCATION) throw new OutOfMemoryError();
    const index = classOf(size);
    return this.allocateIn((this.classes[index] ??= new SizeClass(slotSizeOf(index))));
  }

  /**
   * An allocation with a page to itself, for sizes that are given up in waves. In shared pages those would leave
   * gaps that nothing else could use.
   */
  allocateAlone(size: number): Ref {
    return this.allocateIn(new SizeClass(size, false));
  }

  private allocateIn(sizeClass: SizeClass): Ref {
    const { open } = sizeClass;
    const page = open.length > 0 ? open[open.length - 1] : this.addPage(sizeClass);
    let slot = page.firstFree;
    if (slot === NO_SLOT) slot = page.usedSlots;
    else page.firstFree = page.words[Math.imul(slot, page.slotSize) >> 2];
    if (++page.usedSlots === page.slotCount) open.pop();
    this.usedBytes += page.slotSize;
    return (page.index << SLOT_BITS) | slot;
  }

  free(ref: Ref): void {
    const page = this.pageOf(ref);
    const { open } = page.sizeClass;
    page.words[page.offsetOf(ref) >> 2] = page.firstFree;
    page.firstFree = ref & SLOT_MASK;
    this.usedBytes -= page.slotSize;
    if (page.isDraining) {
      if (--page.usedSlots === 0) this.dropPage(page);
      return;
    }
    if (page.usedSlots-- === page.slotCount) page.openAt = open.push(page) - 1;
    if (page.usedSlots === 0 && (open.length > 1 || !page.sizeClass.keepsEmptyPage)) this.dropPage(page);
  }

  /** Whether the owner of an allocation should move it, to let its page go. */
  shouldMove(ref: Ref): boolean {
    return this.pageOf(ref).isDraining;
  }

  /** A new allocation with the same bytes. The old one is not freed. */
  duplicate(ref: Ref): Ref {
    const from = this.pageOf(ref);
    const copy = this.allocate(from.slotSize);
    const to = this.pageOf(copy);
    const source = from.offsetOf(ref) >> 2;
    const target = to.offsetOf(copy) >> 2;
    const wordCount = from.slotSize >> 2;
    if (wordCount > FEW_WORDS) to.words.set(from.words.subarray(source, source + wordCount), target);
    else for (let word = 0; word < wordCount; word++) to.words[target + word] = from.words[source + word];
    return copy;
  }

  /** Chooses, in each class, the emptiest pages whose contents would fit in the gaps of the others. */
  startDraining(): void {
    for (const sizeClass of this.classes) {
      if (!sizeClass) continue;
      const { open } = sizeClass;
      open.sort((left, right) => right.usedSlots / right.slotCount - left.usedSlots / left.slotCount);
      let freeSlots = open.reduce((sum, page) => sum + page.slotCount - page.usedSlots, 0);
      while (open.length > 0 && freeSlots >= open[open.length - 1].slotCount) {
        const page = open.pop()!;
        freeSlots -= page.slotCount;
        page.isDraining = true;
        if (page.usedSlots === 0) this.dropPage(page);
      }
      open.reverse().forEach((page, index) => (page.openAt = index));
    }
  }

  stopDraining(): void {
    for (const page of this.pages) {
      if (!page.isDraining) continue;
      page.isDraining = false;
      page.openAt = page.sizeClass.open.push(page) - 1;
    }
  }

  private addPage(sizeClass: SizeClass): Page {
    const index = this.vacantPages.at(-1) ?? this.pages.length;
    if (index === MOST_PAGES) throw new OutOfMemoryError();
    const wantedBytes = Math.min(FULL_PAGE, Math.max(SMALLEST_PAGE, sizeClass.heldBytes));
    const page = new Page(index, sizeClass, pageBytes(sizeClass.slotSize, wantedBytes));
    this.vacantPages.pop();
    this.pages[index] = page;
    page.openAt = sizeClass.open.push(page) - 1;
    sizeClass.heldBytes += page.bytes.length;
    this.heldBytes += page.bytes.length;
    return page;
  }

  private dropPage(page: Page): void {
    const { sizeClass } = page;
    const last = page.isDraining ? page : sizeClass.open.pop()!;
    if (last !== page) {
      sizeClass.open[page.openAt] = last;
      last.openAt = page.openAt;
    }
    sizeClass.heldBytes -= page.bytes.length;
    this.heldBytes -= page.bytes.length;
    this.pages[page.index] = NO_PAGE;
    this.vacantPages.push(page.index);
    returnPage(page.bytes);
  }
}
