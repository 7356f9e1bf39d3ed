import { isUtf8 } from 'node:buffer';
import type { Int64 } from '../bytes/integer.ts';
import type { BytesReply, Commander } from '../core/backend.ts';
import { send, sendIfAllowed } from './connection.ts';
import type { Item, Library } from './ends.ts';

const NO_DEADLINE = -1;
const NO_KEY = -2;

/** node-redis writes a command of strings in one piece, and one with a Buffer in several, which is much slower. */
export function keyWord(key: Buffer): Buffer | string {
  return isUtf8(key) ? key.toString() : key;
}

/** Undefined if there is no such key. */
export async function readItem(database: Commander, key: Buffer): Promise<Item | undefined> {
  const word = keyWord(key);
  const [deadline, payload] = await Promise.all([
    send(database, ['PEXPIRETIME', word]),
    send(database, ['DUMP', word]),
  ]);
  if (payload === null || deadline === NO_KEY) return undefined;
  return {
    key,
    payload: payload as Buffer,
    deadline: deadline === NO_DEADLINE ? undefined : (deadline as Int64),
  };
}

/** Undefined if the server will not list them. */
export async function readLibraries(server: Commander, pattern = '*'): Promise<Library[] | undefined> {
  const listed = (await sendIfAllowed(server, ['FUNCTION', 'LIST', 'LIBRARYNAME', pattern, 'WITHCODE'])) as
    | BytesReply[][]
    | undefined;
  return listed?.map((fields) => {
    const field = (name: string): Buffer =>
      fields[
        fields.findIndex((word, at) => at % 2 === 0 && (word as Buffer).toString() === name) + 1
      ] as Buffer;
    return { name: field('library_name').toString(), source: field('library_code') };
  });
}
