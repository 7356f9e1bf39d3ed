/**
 * Where a packed value of ordinary size is put to be read. Its view lets short strings be copied four bytes at a
 * time, so there is room to run past the end of what it holds.
 */
export const STAGED_BYTES = 64 * 1024;
export const OVERRUN_BYTES = 8;

export const staging: Buffer = Buffer.allocUnsafeSlow(STAGED_BYTES + OVERRUN_BYTES);
export const stagingView: DataView = viewOf(staging);

export function viewOf({ buffer, byteOffset, length }: Buffer): DataView {
  return new DataView(buffer, byteOffset, length);
}
