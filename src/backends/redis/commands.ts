// What this backend must know of a command: whether it can block, whether it writes, and what it answers.

import type { Command } from '../../core/backend.ts';
import { byCommandName, keyword } from '../../core/commands.ts';

const names = (list: string): Set<string> => new Set(list.trim().split(/\s+/));

const WAIT_LAST = names('BLPOP BRPOP BRPOPLPUSH BLMOVE BZPOPMIN BZPOPMAX');
const WAIT_FIRST = names('BLMPOP BZMPOP');
const WAIT_OPTION = names('XREAD XREADGROUP');

/** Any other command counts as a write, which is the safe mistake. */
const READS = names(`
  BITCOUNT BITFIELD_RO BITPOS COMMAND DBSIZE DISCARD DUMP ECHO EVAL_RO EVALSHA_RO EXISTS EXPIRETIME FCALL_RO
  GEODIST GEOHASH GEOPOS GEORADIUS_RO GEORADIUSBYMEMBER_RO GEOSEARCH GET GETBIT GETRANGE HEXISTS HGET HGETALL
  HKEYS HLEN HMGET HRANDFIELD HSCAN HSTRLEN HVALS INFO KEYS LASTSAVE LCS LINDEX LLEN LPOS LRANGE MGET MULTI
  OBJECT PEXPIRETIME PFCOUNT PING PTTL PUBSUB RANDOMKEY ROLE SCAN SCARD SDIFF SINTER SINTERCARD SISMEMBER
  SMEMBERS SMISMEMBER SORT_RO SRANDMEMBER SSCAN STRLEN SUBSTR SUNION TIME TTL TYPE UNWATCH WATCH XINFO XLEN
  ASKING HELLO WAIT XPENDING XRANGE XREAD XREVRANGE ZCARD ZCOUNT ZDIFF ZINTER ZINTERCARD ZLEXCOUNT ZMSCORE ZRANDMEMBER ZRANGE
  ZRANGEBYLEX ZRANGEBYSCORE ZRANK ZREVRANGE ZREVRANGEBYLEX ZREVRANGEBYSCORE ZREVRANK ZSCAN ZSCORE ZUNION`);

const isPlainRead = byCommandName((name) => READS.has(name));
const QUESTIONS =
  /^(CLUSTER (INFO|SLOTS|SHARDS|NODES)|SENTINEL (MASTER|MYID|SENTINELS|GET-MASTER-ADDR-BY-NAME)|CONFIG GET)$/;

export function isRead([name, subcommand]: Command): boolean {
  return isPlainRead(name) || QUESTIONS.test(`${keyword(name)} ${keyword(subcommand)}`);
}

const PLAIN_WRITES = names(`
  APPEND DEL EXPIRE GETDEL GETEX HDEL HSET LPOP LPUSH LTRIM MSET PEXPIRE PUBLISH RPOP RPUSH SADD SET SETEX SPOP
  SREM UNLINK XADD ZADD ZINCRBY ZPOPMAX ZPOPMIN ZREM`);
const UNBOUNDED_READS = names(
  'BITFIELD_RO EVAL_RO EVALSHA_RO EXPIRETIME FCALL_RO PEXPIRETIME PFCOUNT PTTL TTL XINFO XPENDING',
);

/** Whether the reply is sure to hold no integer past 2^53, and no error inside an array. */
export const hasPlainReply = byCommandName(
  (name) => PLAIN_WRITES.has(name) || (READS.has(name) && !UNBOUNDED_READS.has(name)),
);

const waitPlace = byCommandName((name) => {
  if (WAIT_LAST.has(name)) return 'last';
  if (WAIT_FIRST.has(name)) return 'first';
  return WAIT_OPTION.has(name) ? 'option' : 'none';
});

/** How long the server may hold a command back: 0 if it does not block, and Infinity for no limit. */
export function blockingWaitMs(command: Command): number {
  const place = waitPlace(command[0]);
  if (place === 'none') return 0;
  if (place !== 'option') return toWaitMs(command.at(place === 'first' ? 1 : -1), 1000);
  for (let index = 1; index < command.length; index++) {
    const word = keyword(command[index]);
    if (word === 'STREAMS') break;
    if (word === 'BLOCK') return toWaitMs(command[index + 1], 1);
    if (word === 'GROUP') index += 2;
  }
  return 0;
}

function toWaitMs(word: unknown, unitMs: number): number {
  const wait = Number(keyword(word));
  // The server refuses a wait that is negative or not a number, and does so at once.
  return wait === 0 ? Infinity : wait > 0 ? wait * unitMs : 0;
}
