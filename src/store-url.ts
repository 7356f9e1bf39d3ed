// No error here repeats any part of the URL: a mistyped one can have its password anywhere.

import type { Endpoint } from './backends/redis/options.ts';
import { invalidArgument, type RedstartError } from './core/errors.ts';

const FORMS = 'memory:, redis://[user:password@]host[:port][/database] or rediss://… for TLS';
const DEFAULT_PORT = 6379;

function badUrl(problem: string): RedstartError {
  return invalidArgument(`The URL ${problem}. Use ${FORMS}`);
}

export function parseUrl(text: unknown): 'memory' | Endpoint {
  if (text === undefined || text === null || text === '') throw badUrl('is missing');
  if (typeof text !== 'string') throw badUrl('is not a string');
  if (text === 'memory:') return 'memory';
  if (!/^rediss?:\/\//i.test(text)) throw badUrl('is not of a form that Redstart knows');
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || /@/.test(url.pathname + url.search + url.hash)) {
    throw badUrl('has a bad host or port, or a password whose / ? or # is not percent-encoded');
  }
  if (!url.hostname) throw badUrl('names no host');
  if (url.search || url.hash) throw badUrl('has a query or a fragment, and options go to open()');
  if (!/^(\/\d{0,9})?$/.test(url.pathname)) throw badUrl('has a path that is not a database number');
  return {
    host: url.hostname.replace(/^\[(.*)\]$/, '$1'),
    port: url.port ? Number(url.port) : DEFAULT_PORT,
    tls: url.protocol === 'rediss:',
    database: Number(url.pathname.slice(1)),
    username: decoded(url.username),
    password: decoded(url.password),
  };
}

function decoded(credential: string): string | undefined {
  try {
    return decodeURIComponent(credential) || undefined;
  } catch {
    throw badUrl('has a % in its user or password that is not written as %25');
  }
}
