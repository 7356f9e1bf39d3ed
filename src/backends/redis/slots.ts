// The cluster-key-slot package is not used: it gives the wrong slot for a key whose first hash tag is empty.

export const SLOTS = 16_384;

/** CRC-16/XMODEM of each byte. */
const CRC_TABLE = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8;
  for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0);
  return crc;
});

/** A key's slot on a Cluster: that of its hash tag, if it has one. */
export function slotOf(key: string | Buffer): number {
  return typeof key === 'string' ? hashTag(key, 0x7f) : hashTag(key.toString('latin1'), 0xff);
}

/** A character above `highestByte` is not one byte, so the text must be encoded first. */
function hashTag(key: string, highestByte: number): number {
  const opening = key.indexOf('{');
  const closing = opening < 0 ? -1 : key.indexOf('}', opening);
  const hasTag = closing > opening + 1;
  let crc = 0;
  for (let index = hasTag ? opening + 1 : 0, end = hasTag ? closing : key.length; index < end; index++) {
    const code = key.charCodeAt(index);
    if (code > highestByte) return slotOf(Buffer.from(key));
    crc = ((crc << 8) & 0xffff) ^ CRC_TABLE[(crc >> 8) ^ code];
  }
  return crc % SLOTS;
}
