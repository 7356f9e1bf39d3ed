// Each command family on small and large values, pipelined so that the command's own cost shows.

import { heading } from './support/compare.ts';
import { hasServers, pipe, type Contender, type Words } from './support/pipe.ts';
import { compareServers, PEERS, type Load } from './support/versus.ts';

/** What redis-benchmark puts in the place of `__rand_int__`. */
const padded = (id: number) => String(id).padStart(12, '0');

const FILLERS = {
  hash: (key: string, id: number) => ['HSET', key, padded(id), `value${id}`],
  set: (key: string, id: number) => ['SADD', key, padded(id)],
  zset: (key: string, id: number) => ['ZADD', key, ((id * 7919) % 100_003) / 8, padded(id)],
  list: (key: string, id: number) => ['RPUSH', key, padded(id)],
  stream: (key: string, id: number) => ['XADD', key, `${id + 1}-0`, 'event', 'added', 'id', id],
  geo: (key: string, id: number) => [
    'GEOADD',
    key,
    13 + ((id * 7919) % 1000) / 1000,
    52 + (id % 997) / 997,
    padded(id),
  ],
  hll: (key: string, id: number) => ['PFADD', key, `${key}${id}`],
  bits: (key: string, id: number) => ['SETBIT', key, id * 80, 1],
  keys: (key: string, id: number) => ['SET', `${key}:${padded(id)}`, id, 'EX', 1000],
};

/** Keys `a` and `b` hold `size` items each, and half of those are in both. */
function load(type: keyof typeof FILLERS, size: number, text: string, isHeavy = false): Load {
  const fill = (server: Contender, key: string, first: number) =>
    pipe(server, size, (id) => FILLERS[type](key, first + id));
  return {
    job: `${text.split(' ')[0]}, ${type} of ${size.toLocaleString('en')}`,
    trialRequests: isHeavy ? 16 : 8000,
    args: [
      ...(isHeavy ? ['-c', 2] : ['-c', 20, '-P', 16]),
      '-r',
      size,
      ...text.replaceAll('#', '__rand_int__').split(' '),
    ],
    prepare: async (server) => {
      await fill(server, 'a', 0);
      await fill(server, 'b', size / 2);
    },
  };
}

const both = (type: keyof typeof FILLERS, ...texts: string[]) =>
  texts.flatMap((text) => [load(type, 100, text), load(type, 200_000, text)]);
const whole = (type: keyof typeof FILLERS, ...texts: string[]) =>
  texts.flatMap((text) => [load(type, 100, text), load(type, 50_000, text, true)]);

function sized(test: string, bytes: number): Load {
  const args: Words = ['-c', 20, '-r', 200, '-d', bytes, '-t', test === 'get' ? 'set,get' : test];
  return { job: `${test.toUpperCase()}, string of ${bytes.toLocaleString('en')}`, trialRequests: 400, args };
}

export default async function run(): Promise<void> {
  if (!hasServers(...PEERS)) return;
  heading('Command families');
  await compareServers([
    ...[1000, 100_000, 1_000_000].flatMap((bytes) => [sized('set', bytes), sized('get', bytes)]),
    ...both(
      'keys',
      'EXPIRE a:# 2000',
      'INCRBYFLOAT a:# 0.1',
      'MGET a:# a:# a:# a:# b:# b:# b:# b:#',
      'SCAN 0 COUNT 20',
    ),
    ...both('hash', 'HGET a #', 'HSET a # value', 'HINCRBY b n# 1'),
    ...whole('hash', 'HGETALL a', 'DUMP a', 'COPY a c REPLACE'),
    ...both('set', 'SISMEMBER a #', 'SRANDMEMBER a 5'),
    ...whole('set', 'SINTER a b', 'SUNIONSTORE c a b', 'SDIFF a b'),
    ...both(
      'zset',
      'ZINCRBY a 1.5 #',
      'ZRANK a #',
      'ZSCORE a #',
      'ZRANGE a 100 +inf BYSCORE LIMIT 0 10 WITHSCORES',
    ),
    ...whole('zset', 'ZUNIONSTORE c 2 a b', 'ZINTERSTORE c 2 a b'),
    ...both('list', 'LINDEX a 60', 'LMOVE a a LEFT RIGHT'),
    ...whole('list', 'LPOS a missing', 'SORT a DESC LIMIT 0 10'),
    ...both('stream', 'XRANGE a 50 + COUNT 10', 'XADD a MAXLEN ~ 200000 * event added id #'),
    ...both('geo', 'GEODIST a # #', 'GEOSEARCH a FROMLONLAT 13.5 52.5 BYRADIUS 1 km ASC COUNT 10'),
    ...both('hll', 'PFADD a #'),
    ...whole('hll', 'PFCOUNT a b'),
    ...both('bits', 'BITFIELD a INCRBY u8 800 1'),
    ...whole('bits', 'BITCOUNT a', 'BITOP AND c a b'),
    { job: 'PUBLISH, no subscriber', args: ['-c', 20, '-P', 16, 'PUBLISH', 'news', 'hello'] },
  ]);
}
