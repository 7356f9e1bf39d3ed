import type { Slice } from '../bytes/slice.ts';
import type { Entry } from '../engine/keyspace/entry.ts';
import { Crc64 } from '../engine/persistence/rdb/crc64.ts';
import { RdbOutput } from '../engine/persistence/rdb/output.ts';
import { writeValue } from '../engine/persistence/rdb/write-value.ts';
import { HashValue } from '../engine/types/hash.ts';
import { SetValue } from '../engine/types/set.ts';

export const FINGERPRINT_SIZE = 8;

const out = new RdbOutput(false, 16 * 1024);

/** Eight bytes that depend on what a value holds, and not on who encoded it. */
export function fingerprintOf(entry: Entry): Buffer {
  out.clear();
  const { typeName } = entry;
  if (typeName !== 'hash' && typeName !== 'set') {
    writeValue(out, entry);
    return new Crc64().update(out.since(0)).digest();
  }
  // These have no order, so each pair's checksum is added to a sum.
  const sum = new Int32Array([entry.type, 0]);
  const pairs = typeName === 'hash' ? new HashValue(entry).fields : new SetValue(entry).members;
  pairs.forEach((name: Slice, value: Slice) => {
    out.clear();
    out.count(name.length + 1);
    const checksum = new Crc64().update(out.since(0)).update(name).update(value).digest();
    const [low, high] = [checksum.readInt32LE(0), checksum.readInt32LE(4)];
    // A CRC is linear, so values that changed places could cancel out unless it is scrambled.
    sum[0] += scrambled(low + scrambled(high));
    sum[1] += scrambled(high + scrambled(low));
  });
  return Buffer.from(sum.buffer);
}

function scrambled(word: number): number {
  const product = Math.imul(word ^ (word >>> 16), 0x9e3779b1);
  return product ^ (product >>> 15);
}
