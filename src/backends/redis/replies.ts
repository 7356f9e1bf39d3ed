// Words on their way to node-redis, and replies on their way back.

import { ErrorReply, RESP_TYPES } from '@redis/client';
import type { BytesReply, Command, Reply } from '../../core/backend.ts';
import { commandFailed, RedstartError, unsendableArgument } from '../../core/errors.ts';

/**
 * node-redis rounds an integer past 2^53 unless it is asked for its digits. Those can only be told from a stored
 * string if that comes as bytes. A status is a string too, and `toStatusOrInteger` tells the two apart.
 */
export const TYPE_MAPPING = { [RESP_TYPES.NUMBER]: String, [RESP_TYPES.BLOB_STRING]: Buffer };

export function toWords(command: Command): (string | Buffer)[] {
  return command.map((word, position) => {
    if (typeof word === 'string' || word instanceof Buffer) return word;
    if (typeof word === 'number' || typeof word === 'bigint') return String(word);
    if (word instanceof Uint8Array) return Buffer.from(word.buffer, word.byteOffset, word.byteLength);
    throw unsendableArgument(position, word);
  });
}

export function toReply(raw: unknown): Reply {
  if (typeof raw === 'string') return toStatusOrInteger(raw);
  if (raw instanceof Buffer) return raw.toString();
  return Array.isArray(raw) ? convertElements(raw, toReply) : null;
}

export function toBytesReply(raw: unknown): BytesReply {
  if (raw instanceof Buffer) return raw;
  if (typeof raw === 'string') return toStatusOrInteger(raw);
  return Array.isArray(raw) ? convertElements(raw, toBytesReply) : null;
}

function convertElements<Value>(raw: unknown[], convert: (raw: unknown) => Value): (Value | RedstartError)[] {
  for (let index = 0; index < raw.length; index++) {
    const element = raw[index];
    raw[index] = element instanceof ErrorReply ? commandFailed(element.message) : convert(element);
  }
  return raw as (Value | RedstartError)[];
}

function toStatusOrInteger(text: string): string | number | bigint {
  if (!/^-?\d+$/.test(text)) return text;
  const value = Number(text);
  return Number.isSafeInteger(value) ? value : BigInt(text);
}
