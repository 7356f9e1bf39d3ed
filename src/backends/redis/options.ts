import type { RedisClientOptions } from '@redis/client';
import type { TcpNetConnectOpts } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { invalidArgument } from '../../core/errors.ts';
import { checkOptions } from '../../core/options.ts';

/** What a `redis://` or `rediss://` URL says. */
export interface Endpoint {
  host: string;
  port: number;
  tls: boolean;
  database: number;
  username: string | undefined;
  password: string | undefined;
}

/** The node-redis options that a store passes on. Reconnecting, queueing and deadlines are the store's own. */
export interface RedisOptions {
  /** Used when the URL has none. */
  username?: string;
  /** Used when the URL has none. */
  password?: string;
  /** For credentials that change. It takes the place of any others. */
  credentialsProvider?: RedisClientOptions['credentialsProvider'];
  /** The name that CLIENT LIST shows. */
  name?: string;
  /** Options for `tls.connect` or `net.connect`, such as `ca`, `cert`, `key`, `servername` and `family`. */
  socket?: Pick<
    ConnectionOptions & TcpNetConnectOpts & { tls?: boolean },
    (typeof TCP_NAMES | typeof TLS_NAMES)[number]
  >;
}

const OPTION_NAMES = ['username', 'password', 'credentialsProvider', 'name', 'socket'];
const TCP_NAMES = [
  'family',
  'autoSelectFamily',
  'localAddress',
  'lookup',
  'keepAlive',
  'keepAliveInitialDelay',
] as const;
const TLS_NAMES = [
  'tls',
  'ca',
  'cert',
  'key',
  'pfx',
  'passphrase',
  'crl',
  'servername',
  'rejectUnauthorized',
  'checkServerIdentity',
  'ciphers',
  'ecdhCurve',
  'minVersion',
  'maxVersion',
  'secureContext',
] as const;

export function checkRedisOptions(endpoint: Endpoint, options: RedisOptions): void {
  checkOptions('redis', options, OPTION_NAMES);
  for (const name of ['username', 'password', 'name'] as const) {
    if (typeof (options[name] ?? '') !== 'string') throw invalidArgument(`redis.${name} must be a string`);
  }
  const socket: Record<string, unknown> = options.socket ?? {};
  checkOptions('redis.socket', socket, [...TCP_NAMES, ...TLS_NAMES]);
  // Someone who passes a certificate expects encryption, and must not get plain text instead.
  const tlsName = TLS_NAMES.find((name) => socket[name]);
  if (tlsName && !endpoint.tls) throw invalidArgument(`redis.socket.${tlsName} needs a rediss:// URL`);
}
