/** Arguments and queued commands are objects, so their limits follow the size of the heap. */
import { getHeapStatistics } from 'node:v8';

const HEAP_BYTES = getHeapStatistics().heap_size_limit;

export const MOST_ARGUMENTS: number = Math.min(2 ** 23, Math.floor(HEAP_BYTES / 1024));
export const LARGEST_TRANSACTION_BYTES: number = HEAP_BYTES / 4;
