/** Boxes, consumer groups and consumers have objects on the JavaScript heap, where they may take only a share. */
import { heapCapacityBytes } from '../../heap.ts';
import { CommandError } from '../errors.ts';
import type { Keyspace } from '../keyspace/keyspace.ts';

const MOST_OBJECT_BYTES = heapCapacityBytes() / 5;

export function isShortOfHeap({ arena, boxes }: Keyspace): boolean {
  return arena.objectBytes + boxes.overheadBytes > MOST_OBJECT_BYTES;
}

/** For a command that is about to make a box, a group or a consumer. */
export function checkHeapShare(keyspace: Keyspace): void {
  if (!isShortOfHeap(keyspace)) return;
  throw new CommandError(
    "OOM command not allowed when streams and large collections fill their share of the JavaScript heap. Raise Node's --max-old-space-size.",
  );
}
