import { directive, FIXED, MB, PROTECTED } from './directive.ts';
import { anyText, anyWords, eventLetters, INT32_MAX, integer, memory, oneOf, yesOrNo } from './formats.ts';
import { PERSISTENCE } from './persistence-directives.ts';
import { REPLICATION } from './replication-directives.ts';
import { fileMode, outputLimits, tlsProtocols } from './structured-formats.ts';

const SERVER = {
  bind: directive(anyWords, '127.0.0.1', FIXED),
  port: directive(integer(0, 65535), 6379, FIXED),
  unixsocket: directive(anyText, '', FIXED),
  unixsocketperm: directive(fileMode, 0, FIXED),
  'tcp-backlog': directive(integer(0, INT32_MAX), 511, FIXED),
  'tcp-keepalive': directive(integer(0, INT32_MAX), 300),
  timeout: directive(integer(0, INT32_MAX), 0),
  maxclients: directive(integer(1, 2 ** 32 - 1), 10_000),
  'client-output-buffer-limit': directive(outputLimits, {
    normal: { hardBytes: 0, softBytes: 0, softSeconds: 0 },
    replica: { hardBytes: 256 * MB, softBytes: 64 * MB, softSeconds: 60 },
    pubsub: { hardBytes: 32 * MB, softBytes: 8 * MB, softSeconds: 60 },
  }),
  loglevel: directive(oneOf('debug', 'verbose', 'notice', 'warning', 'nothing'), 'notice'),
  logfile: directive(anyText, '', FIXED),
  pidfile: directive(anyText, '', FIXED),
  'tls-port': directive(integer(0, 65535), 0, FIXED),
  'tls-cert-file': directive(anyText, '', PROTECTED),
  'tls-key-file': directive(anyText, '', PROTECTED),
  'tls-key-file-pass': directive(anyText, '', FIXED),
  'tls-ca-cert-file': directive(anyText, '', PROTECTED),
  'tls-ca-cert-dir': directive(anyText, '', PROTECTED),
  'tls-dh-params-file': directive(anyText, '', PROTECTED),
  'tls-auth-clients': directive(oneOf('no', 'yes', 'optional'), 'yes', FIXED),
  'tls-protocols': directive(tlsProtocols, '', FIXED),
  'tls-ciphers': directive(anyText, '', FIXED),
  'tls-ciphersuites': directive(anyText, '', FIXED),
  'tls-prefer-server-ciphers': directive(yesOrNo, false, FIXED),
};

/** Every setting that the engine and the server act on, under Redis's name and with Redis's default. */
export const DIRECTIVES = {
  ...SERVER,
  ...PERSISTENCE,
  ...REPLICATION,
  requirepass: directive(anyText, ''),
  databases: directive(integer(1, 1024), 16, FIXED),
  'proto-max-bulk-len': directive(memory(MB), 2 ** 29),
  'client-query-buffer-limit': directive(memory(MB), 2 ** 30),
  'busy-reply-threshold': directive(integer(0), 5000, { alias: 'lua-time-limit' }),
  /** Not one of Redis's. */
  'script-max-memory': directive(memory(MB), 2 ** 29),
  'notify-keyspace-events': directive(eventLetters, ''),
  'acl-pubsub-default': directive(oneOf('allchannels', 'resetchannels'), 'resetchannels'),
  aclfile: directive(anyText, '', FIXED),
  'acllog-max-len': directive(integer(0), 128),
  'slowlog-log-slower-than': directive(integer(-1), 10_000),
  'slowlog-max-len': directive(integer(0), 128),
  'latency-monitor-threshold': directive(integer(0), 0),
  'tracking-table-max-keys': directive(integer(0), 1_000_000),
  maxmemory: directive(memory(), 0),
  'maxmemory-policy': directive(
    oneOf(
      'volatile-lru',
      'volatile-lfu',
      'volatile-random',
      'volatile-ttl',
      'allkeys-lru',
      'allkeys-lfu',
      'allkeys-random',
      'noeviction',
    ),
    'noeviction',
  ),
  'maxmemory-samples': directive(integer(1, 64), 5),
  rdbcompression: directive(yesOrNo, true),
  rdbchecksum: directive(yesOrNo, true, FIXED),
  'hll-sparse-max-bytes': directive(memory(), 3000),
  'stream-node-max-bytes': directive(memory(), 4096),
  'stream-node-max-entries': directive(integer(0), 100),
  'lfu-log-factor': directive(integer(0, INT32_MAX), 10),
  'lfu-decay-time': directive(integer(0, INT32_MAX), 1),
  'hash-max-listpack-entries': directive(integer(0), 512, { alias: 'hash-max-ziplist-entries' }),
  'hash-max-listpack-value': directive(memory(), 64, { alias: 'hash-max-ziplist-value' }),
  'list-max-listpack-size': directive(integer(-INT32_MAX - 1, INT32_MAX), -2, {
    alias: 'list-max-ziplist-size',
  }),
  'list-compress-depth': directive(integer(0, INT32_MAX), 0),
  'set-max-intset-entries': directive(integer(0), 512),
  'set-max-listpack-entries': directive(integer(0), 128),
  'set-max-listpack-value': directive(integer(0), 64),
  'zset-max-listpack-entries': directive(integer(0), 128, { alias: 'zset-max-ziplist-entries' }),
  'zset-max-listpack-value': directive(memory(), 64, { alias: 'zset-max-ziplist-value' }),
};

export type DirectiveName = keyof typeof DIRECTIVES;

/** The values in force. Strings are text. */
export type Settings = { readonly [Name in DirectiveName]: (typeof DIRECTIVES)[Name]['initial'] };
