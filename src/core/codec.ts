// Values travel in V8's structured-clone format, which Node documents as safe to store.

import type * as V8 from 'node:v8';
import { RedstartError } from './errors.ts';

/** Loaded on first use, since it takes milliseconds and many programs send no values. */
const v8 = (): typeof V8 => process.getBuiltinModule('node:v8');

export function encodeValue(value: unknown): Buffer {
  try {
    return v8().serialize(value);
  } catch (cause) {
    const message =
      'The value cannot be copied: it holds a function, a symbol or the like, or nests too deeply';
    throw new RedstartError('INVALID_ARGUMENT', message, { cause });
  }
}

/** Each result is its own copy. Byte arrays in it would otherwise be views of `bytes`. */
export function decodeValue(bytes: Uint8Array): unknown {
  try {
    return v8().deserialize(Buffer.from(bytes));
  } catch (cause) {
    throw new RedstartError('BAD_DATA', 'The bytes are not a value that Redstart wrote', { cause });
  }
}
