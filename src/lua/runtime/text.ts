/**
 * V8 keeps strings in many forms, and a script's are in all of them. Where one line of code meets more than four,
 * V8 looks a method up afresh on each use, which makes reading a byte five times slower. These skip the lookup.
 */

// oxlint-disable-next-line typescript/unbound-method
const { charCodeAt, slice } = String.prototype;

export function byteAt(text: string, at: number): number {
  return charCodeAt.call(text, at);
}

export function textBetween(text: string, start: number, end: number): string {
  return slice.call(text, start, end);
}
