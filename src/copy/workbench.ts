import { EMPTY_SLICE, Slice } from '../bytes/slice.ts';
import { Engine } from '../engine/engine.ts';
import type { Entry } from '../engine/keyspace/entry.ts';
import { damaged, RdbError, unsupported } from '../engine/persistence/rdb/errors.ts';
import { Type, WRITTEN_VERSION } from '../engine/persistence/rdb/format.ts';
import { RdbInput } from '../engine/persistence/rdb/input.ts';
import { RdbOutput } from '../engine/persistence/rdb/output.ts';
import { bodyOf, openPayload, sealPayload, versionOf } from '../engine/persistence/rdb/payload.ts';
import { readValueInItems, readWholeValue } from '../engine/persistence/rdb/read-value.ts';
import { writeValue } from '../engine/persistence/rdb/write-value.ts';
import { fingerprintOf } from './fingerprint.ts';

/** Redis 8.8's. Valkey 9's is higher. */
const FIRST_TIGHT_VERSION = 14;
const MODULE_TYPES: number[] = [Type.earlyModule, Type.module];

/** An engine that holds one value at a time, to rewrite it or to see what is in it. Bad data throws an `RdbError`. */
export class Workbench {
  readonly engine: Engine;
  private readonly out = new RdbOutput(true, 16 * 1024);

  constructor(databases = 1) {
    this.engine = new Engine({ config: { databases } });
  }

  /** The same value in version 10, for a server whose own payloads have `readerVersion`. */
  portable(payload: Buffer, readerVersion = WRITTEN_VERSION): Buffer {
    this.out.framesTightly = readerVersion >= FIRST_TIGHT_VERSION;
    const suitsAsItIs =
      payload[0] === Type.string || !(this.out.framesTightly || MODULE_TYPES.includes(payload[0]));
    if (versionOf(payload) <= WRITTEN_VERSION && suitsAsItIs) return payload;
    if (payload[0] !== Type.string) return this.withValue(payload, (entry) => this.payloadOf(entry));
    this.out.slice(opened(payload));
    return this.sealed();
  }

  payloadOf(entry: Entry): Buffer {
    writeValue(this.out, entry);
    return this.sealed();
  }

  /** Undefined if the value cannot be read. */
  fingerprint(payload: Buffer): Buffer | undefined {
    try {
      return this.withValue(payload, fingerprintOf);
    } catch (error) {
      if (error instanceof RdbError) return undefined;
      throw error;
    }
  }

  /** Undefined if their bytes differ and one of them cannot be read. */
  holdSame(one: Buffer, other: Buffer): boolean | undefined {
    if (bodyOf(Slice.of(one)).equals(bodyOf(Slice.of(other)))) return true;
    const [first, second] = [this.fingerprint(one), this.fingerprint(other)];
    return first && second && first.equals(second);
  }

  /** Frees large values now, which the engine would do too slowly to keep up. */
  sweep(): void {
    while (!this.engine.keyspace.boxes.freeSome());
  }

  close(): void {
    this.engine.close();
  }

  private sealed(): Buffer {
    sealPayload(this.out);
    return this.out.take();
  }

  private withValue<Result>(payload: Buffer, use: (entry: Entry) => Result): Result {
    const input = new RdbInput(opened(payload));
    const entry = this.engine.keyspace.drafts.stored(EMPTY_SLICE);
    try {
      const type = input.byte();
      const value = readWholeValue(input, type, entry) ?? readValueInItems(input, type, entry).next().value;
      if (!value || value.isSpent()) throw damaged('it is an empty collection');
      return use(entry);
    } finally {
      if (entry.exists) entry.remove();
      this.sweep();
    }
  }
}

function opened(payload: Buffer): Slice {
  const body = openPayload(Slice.of(payload))?.body;
  if (!body) throw unsupported(`a value in format ${versionOf(payload)}, or one with a wrong checksum`);
  return body;
}
