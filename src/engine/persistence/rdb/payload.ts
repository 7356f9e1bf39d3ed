/** The frame around what DUMP and FUNCTION DUMP give: the RDB bytes, their version and a checksum. */
import { Slice } from '../../../bytes/slice.ts';
import { Crc64 } from './crc64.ts';
import { CHECKSUM_SIZE, isKnownVersion, WRITTEN_VERSION } from './format.ts';
import type { RdbOutput } from './output.ts';

const FOOTER_SIZE = 2 + CHECKSUM_SIZE;

export interface Payload {
  /** To be read with an `RdbInput`. */
  readonly body: Slice;
  readonly version: number;
}

/** Appends the version and the checksum to all that `out` holds, and returns the whole. */
export function sealPayload(out: RdbOutput): Slice {
  out.byte(WRITTEN_VERSION);
  out.byte(0);
  out.slice(Slice.of(new Crc64().update(out.since(0)).digest()));
  return out.since(0);
}

/** For a payload that a server gave. */
export function versionOf(payload: Buffer): number {
  return payload.readUInt16LE(payload.length - FOOTER_SIZE);
}

export function bodyOf(payload: Slice): Slice {
  return payload.sub(0, payload.length - FOOTER_SIZE);
}

/** Undefined if the version is unknown or the checksum is wrong. */
export function openPayload(payload: Slice): Payload | undefined {
  if (payload.length < FOOTER_SIZE) return undefined;
  const version = payload.bytes.readUInt16LE(payload.end - FOOTER_SIZE);
  if (!isKnownVersion(version)) return undefined;
  const checksum = new Crc64().update(payload.sub(0, payload.length - CHECKSUM_SIZE)).digest();
  if (!Slice.of(checksum).equals(payload.sub(payload.length - CHECKSUM_SIZE))) return undefined;
  return { body: bodyOf(payload), version };
}
