import type { Database } from './database.ts';

/** What happens to a stream's counters and groups, and leaves its entries alone. */
const STREAM_UPKEEP = [
  'xsetid',
  'xgroup-create',
  'xgroup-setid',
  'xgroup-destroy',
  'xgroup-createconsumer',
  'xgroup-delconsumer',
] as const;

/** Everything that can happen to a key, under its letter in `notify-keyspace-events`. */
export const EVENTS_BY_CLASS = {
  g: ['del', 'expire', 'persist', 'rename_from', 'rename_to', 'move_from', 'move_to', 'copy_to', 'restore'],
  $: ['set', 'setrange', 'incrby', 'incrbyfloat', 'append', 'setbit', 'pfadd'],
  l: ['lpush', 'rpush', 'lpop', 'rpop', 'linsert', 'lset', 'lrem', 'ltrim', 'sortstore'],
  s: ['sadd', 'srem', 'spop', 'sinterstore', 'sunionstore', 'sdiffstore'],
  h: ['hset', 'hincrby', 'hincrbyfloat', 'hdel'],
  z: [
    'zadd',
    'zincr',
    'zrem',
    'zremrangebyscore',
    'zremrangebyrank',
    'zremrangebylex',
    'zpopmin',
    'zpopmax',
    'zinterstore',
    'zunionstore',
    'zdiffstore',
    'zrangestore',
    'georadiusstore',
    'geosearchstore',
  ],
  t: ['xadd', 'xtrim', 'xdel', ...STREAM_UPKEEP],
  x: ['expired'],
  e: ['evicted'],
  m: ['keymiss'],
  n: ['new'],
} as const;

/** `mkstream`, the making of an empty stream, is in no class, so no subscriber hears of it. */
export type KeyEvent = (typeof EVENTS_BY_CLASS)[keyof typeof EVENTS_BY_CLASS][number] | 'mkstream';

/** Events that subscribers hear of, but that do not abort a transaction or invalidate a cache. */
const MERE_NOTICES: ReadonlySet<KeyEvent> = new Set(['keymiss', 'new', ...STREAM_UPKEEP]);

export function changesValue(event: KeyEvent): boolean {
  return !MERE_NOTICES.has(event);
}

/**
 * Events that bring nothing to wait for. A client that waits on a stream does so while the key exists, and to
 * run its command again would count as a read by its consumer.
 */
const BRINGING_NOTHING: ReadonlySet<KeyEvent> = new Set([
  'keymiss',
  'expire',
  'persist',
  'xtrim',
  'xdel',
  ...STREAM_UPKEEP.filter((event) => event !== 'xgroup-destroy'),
]);

export function mayEndWait(event: KeyEvent): boolean {
  return !BRINGING_NOTHING.has(event);
}

/** WATCH, blocked clients and notifications each follow the keyspace, and only while they have a use for it. */
export interface KeyObserver {
  /** The name is text. An observer runs in the middle of a command, so it must not touch the keyspace. */
  keyEvent(db: Database, name: string, event: KeyEvent): void;
  /** All of a database's keys are about to go, and those of `successor`, if any, to take their place. */
  databaseReplaced?(db: Database, successor: Database | undefined): void;
}
