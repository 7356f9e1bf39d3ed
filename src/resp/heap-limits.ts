/** Arguments and queued commands are objects, so their limits follow the size of the heap. */
import { heapCapacityBytes } from '../heap.ts';

const HEAP_BYTES = heapCapacityBytes();

export const MOST_ARGUMENTS: number = Math.min(2 ** 23, Math.floor(HEAP_BYTES / 1024));
export const LARGEST_TRANSACTION_BYTES: number = HEAP_BYTES / 4;
/** An in-process reply that would take more than this is an error, and not the end of the process. */
export const LARGEST_VALUE_REPLY_BYTES: number = HEAP_BYTES / 4;
