const SMALLEST_SPARE_BYTES = 64 * 1024;
const MOST_SPARES = 64;

/**
 * A new large buffer costs a page fault for each page that is written, and hastens a full garbage collection.
 * So used ones are kept for the next large value, but weakly, so that they go once such values stop coming.
 */
const spares: WeakRef<Buffer>[] = [];

/** A buffer of at least this size and at most twice it, with any content. */
export function takeBuffer(size: number): Buffer {
  if (size < SMALLEST_SPARE_BYTES) return Buffer.allocUnsafe(size);
  for (let index = spares.length - 1; index >= 0; index--) {
    const spare = spares[index].deref();
    const fits = spare !== undefined && spare.length >= size && spare.length <= size * 2;
    if (fits || !spare) spares.splice(index, 1);
    if (fits) return spare;
  }
  return Buffer.allocUnsafe(size);
}

/** For a buffer that nothing refers to any more. */
export function returnBuffer(buffer: Buffer): void {
  if (buffer.length >= SMALLEST_SPARE_BYTES && spares.push(new WeakRef(buffer)) > MOST_SPARES) spares.shift();
}
