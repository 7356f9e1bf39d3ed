import { anyText, eventLetters, integer, memory, oneOf, yesOrNo, type Format } from './formats.ts';

export interface Directive<Value> {
  readonly format: Format<Value>;
  readonly initial: Value;
  /** Its name in older releases of Redis. */
  readonly alias?: string;
  /** Whether it is settled at start-up. */
  readonly isFixed?: boolean;
}

function directive<Value>(
  format: Format<Value>,
  initial: Value,
  options?: Pick<Directive<Value>, 'alias' | 'isFixed'>,
): Directive<Value> {
  return { format, initial, ...options };
}

const INT32_MAX = 2 ** 31 - 1;

/** Every setting that the engine and the server act on, under Redis's name and with Redis's default. */
export const DIRECTIVES = {
  bind: directive(anyText, '127.0.0.1', { isFixed: true }),
  port: directive(integer(0, 65535), 6379, { isFixed: true }),
  requirepass: directive(anyText, ''),
  databases: directive(integer(1, 1024), 16, { isFixed: true }),
  'proto-max-bulk-len': directive(memory(2 ** 20), 2 ** 29),
  'client-query-buffer-limit': directive(memory(2 ** 20), 2 ** 30),
  'busy-reply-threshold': directive(integer(0), 5000, { alias: 'lua-time-limit' }),
  /** Not one of Redis's. */
  'script-max-memory': directive(memory(2 ** 20), 2 ** 29),
  'notify-keyspace-events': directive(eventLetters, ''),
  'acl-pubsub-default': directive(oneOf('allchannels', 'resetchannels'), 'resetchannels'),
  aclfile: directive(anyText, '', { isFixed: true }),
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
  rdbchecksum: directive(yesOrNo, true, { isFixed: true }),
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
