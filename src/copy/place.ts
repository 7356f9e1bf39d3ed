// What FROM and TO name. No error here repeats a URL, since a mistyped one can have its password anywhere.

import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { addressText } from '../backends/redis/failures.ts';
import type { Endpoint } from '../backends/redis/options.ts';
import { invalidArgument } from '../core/errors.ts';
import { parseUrl } from '../store-url.ts';

export type Place = {
  /** For people to read. It has no credentials. */
  readonly label: string;
  /** The one database that its URL names. */
  readonly database?: number;
} & (
  | { readonly kind: 'server'; readonly endpoint: Endpoint }
  | { readonly kind: 'folder' | 'rdb'; readonly path: string }
);

/** One letter is a Windows drive. */
const SCHEME = /^[a-z][a-z+]+:/i;

export function parsePlace(role: 'FROM' | 'TO', text: string): Place {
  if (!SCHEME.test(text)) {
    if (/\.rdb$/i.test(text)) return { kind: 'rdb', label: text, path: realPath(text) };
    throw invalidArgument(
      `${role} must be a URL, such as redis://host or file:./data, or a path that ends in .rdb`,
    );
  }
  let parsed: ReturnType<typeof parseUrl>;
  try {
    parsed = parseUrl(text);
  } catch (error) {
    throw invalidArgument(`${role}: ${(error as Error).message}`);
  }
  if (!('dir' in parsed)) return serverPlace(parsed, text);
  if (parsed.dir === undefined)
    throw invalidArgument(`${role} cannot be memory:, which no other process can reach`);
  if (/\.rdb$/i.test(parsed.dir))
    throw invalidArgument(`${role}: file: names a folder. Give an .rdb file by its path alone`);
  return { kind: 'folder', label: text, path: realPath(parsed.dir) };
}

function serverPlace(endpoint: Endpoint, url: string): Place {
  const { sentinel, database, tls } = endpoint;
  const namesDatabase = (sentinel ? /\/\/[^/]*\/[^/]*\/\d/ : /\/\/[^/]*\/\d/).test(url);
  const where = sentinel
    ? `+sentinel://${sentinel.addresses.map(addressText).join()}/${sentinel.name}`
    : `://${addressText(endpoint)}`;
  const label = `${tls ? 'rediss' : 'redis'}${where}${namesDatabase ? `/${database}` : ''}`;
  return { kind: 'server', label, endpoint, database: namesDatabase ? database : undefined };
}

/** With the links followed in as much of it as exists. */
function realPath(path: string): string {
  const full = resolve(path);
  if (existsSync(full)) return realpathSync.native(full);
  return dirname(full) === full ? full : join(realPath(dirname(full)), basename(full));
}

export function sameData(): Error {
  return invalidArgument('FROM and TO are the same data');
}

/** A folder's files are its store's alone, so neither end may lie in the other. */
export function checkApart(from: Place, to: Place): void {
  if (from.kind === 'server' || to.kind === 'server') return;
  if (from.path === to.path) throw sameData();
  const [outer, inner] = from.path.length < to.path.length ? [from, to] : [to, from];
  if (inner.path.startsWith(outer.path + sep)) {
    throw invalidArgument(`${inner.label} is inside ${outer.label}. Keep it somewhere else`);
  }
}

/** Gives the target's database for each of the source's that is to be copied. */
export function routeDatabases(from: Place, to: Place, withKeys: readonly number[]): Map<number, number> {
  if (from.database !== undefined) return new Map([[from.database, to.database ?? 0]]);
  if (to.database !== undefined && withKeys.length > 1) {
    throw invalidArgument(
      `${from.label} has keys in databases ${withKeys.join(', ')}, and ${to.label} is one database. Nothing was copied`,
    );
  }
  return new Map(withKeys.map((database) => [database, to.database ?? database]));
}
