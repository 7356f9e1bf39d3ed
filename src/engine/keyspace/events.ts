import type { Database } from './database.ts';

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
  x: ['expired'],
  e: ['evicted'],
  m: ['keymiss'],
  n: ['new'],
} as const;

export type KeyEvent = (typeof EVENTS_BY_CLASS)[keyof typeof EVENTS_BY_CLASS][number];

/** Events that subscribers hear of, but that do not abort a transaction or invalidate a cache. */
const MERE_NOTICES: ReadonlySet<KeyEvent> = new Set(['keymiss', 'new']);

export function changesValue(event: KeyEvent): boolean {
  return !MERE_NOTICES.has(event);
}

/** WATCH, blocked clients and notifications each follow the keyspace, and only while they have a use for it. */
export interface KeyObserver {
  /** The name is text. An observer runs in the middle of a command, so it must not touch the keyspace. */
  keyEvent(db: Database, name: string, event: KeyEvent): void;
  /** All of a database's keys are about to go, and those of `successor`, if any, to take their place. */
  databaseReplaced?(db: Database, successor: Database | undefined): void;
}
