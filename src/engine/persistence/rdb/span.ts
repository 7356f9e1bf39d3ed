import { Slice } from '../../../bytes/slice.ts';

/** A range of bytes, which unlike a slice may be pointed at the next string. Making a slice for each is slow. */
export interface Span {
  bytes: Buffer;
  start: number;
  end: number;
}

export function sliceOf(span: Readonly<Span>): Slice {
  return span instanceof Slice ? span : new Slice(span.bytes, span.start, span.end);
}
