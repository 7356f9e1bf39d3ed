import type { Slice } from '../../bytes/slice.ts';
import type { Context } from '../context.ts';
import { failure } from '../errors.ts';
import { open } from '../keyspace/database.ts';
import { byteOf } from '../types/bitmap.ts';
import { StringValue } from '../types/string.ts';
import { integer } from './arguments.ts';

const BAD_OFFSET = 'bit offset is not an integer or out of range';

/** An offset given in steps of `stepBits`, as a number of bits. */
export function bitOffset(ctx: Context, arg: Slice, stepBits = 1): number {
  const offset = integer(arg, BAD_OFFSET) * stepBits;
  if (offset < 0 || byteOf(offset) >= ctx.engine.config.settings['proto-max-bulk-len']) {
    throw failure(BAD_OFFSET);
  }
  return offset;
}

export interface WritableBitmap {
  readonly string: StringValue;
  readonly bits: Slice;
  readonly hasGrown: boolean;
}

/** A key's string, created or padded so that it holds the bit at `lastOffset`. */
export function bitmapReaching(ctx: Context, key: Slice, lastOffset: number): WritableBitmap {
  const entry = ctx.db.claim(key);
  const length = byteOf(lastOffset) + 1;
  const old = entry.exists ? open(entry, StringValue) : undefined;
  const hasGrown = !old || old.length < length;
  const string = old ?? StringValue.zeros(entry, length);
  return { string, bits: string.edit(length), hasGrown };
}
