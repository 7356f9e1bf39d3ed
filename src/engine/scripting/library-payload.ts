/** What FUNCTION DUMP gives and FUNCTION RESTORE takes: the source of each library, as an RDB file holds it. */
import { Slice } from '../../bytes/slice.ts';
import { failure } from '../errors.ts';
import { RdbError } from '../persistence/rdb/errors.ts';
import { Opcode } from '../persistence/rdb/format.ts';
import { RdbInput } from '../persistence/rdb/input.ts';
import { RdbOutput } from '../persistence/rdb/output.ts';
import { openPayload, sealPayload } from '../persistence/rdb/payload.ts';
import type { Library } from './libraries.ts';

export function writeLibraries(libraries: Iterable<Library>, compresses: boolean): Slice {
  const out = new RdbOutput(compresses);
  for (const { source } of libraries) {
    out.byte(Opcode.library);
    out.string(Slice.fromText(source));
  }
  return sealPayload(out);
}

/** Each source is good until the next is read. */
export function* readLibraries(payload: Slice, mostExpansionBytes: number): Generator<Slice> {
  const opened = openPayload(payload);
  if (!opened) throw failure('DUMP payload version or checksum are wrong');
  const input = new RdbInput(opened.body, mostExpansionBytes);
  try {
    while (!input.isAtEnd) {
      const type = input.byte();
      if (type === Opcode.earlyFunction) throw failure('Pre-GA function format not supported');
      if (type !== Opcode.library) throw failure('given type is not a function');
      yield input.string();
    }
  } catch (error) {
    throw error instanceof RdbError ? failure('Failed loading library payload') : error;
  }
}
