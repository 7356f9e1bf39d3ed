/**
 * Where a packed value of ordinary size is put to be read. V8 makes few checks on a buffer that is a constant, and
 * a view lets short strings be copied four bytes at a time, so there is room to run past the end of what it holds.
 */
export const STAGED_BYTES = 64 * 1024;
export const OVERRUN_BYTES = 8;

export const staging: Buffer = Buffer.allocUnsafeSlow(STAGED_BYTES + OVERRUN_BYTES);
export const stagingView: DataView = viewOf(staging);

export function viewOf(bytes: Buffer, start = 0, end: number = bytes.length): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset + start, end - start);
}

/** It reads and writes up to `OVERRUN_BYTES` too many. Ranges may overlap if the target is at least a word on. */
export function copyWords(source: DataView, from: number, target: DataView, to: number, count: number): void {
  let done = 0;
  do {
    target.setInt32(to + done, source.getInt32(from + done, true), true);
    target.setInt32(to + done + 4, source.getInt32(from + done + 4, true), true);
    done += 8;
  } while (done < count);
}
