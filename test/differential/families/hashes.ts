import { asksForEndlessPicks, keyOf, orderedWhilePacked, randomPicks } from '../harness/checks.ts';
import type { Draw } from '../harness/draw.ts';
import type { Family } from '../harness/family.ts';
import { scanRule } from './scans.ts';

const key = (draw: Draw) => draw.key('hash');
const keyAndField = (draw: Draw) => [key(draw), draw.member()];
const keyAndFields = (draw: Draw) => [key(draw), draw.many(() => draw.member())];
const keyAndPairs = (draw: Draw) => [key(draw), draw.many(() => [draw.member(), draw.value()])];

export const hashes: Family = {
  HSET: { weight: 3, args: keyAndPairs },
  HMSET: keyAndPairs,
  HSETNX: (draw) => [keyAndField(draw), draw.value()],
  HGET: keyAndField,
  HMGET: keyAndFields,
  HEXISTS: keyAndField,
  HSTRLEN: keyAndField,
  HDEL: { weight: 2, args: keyAndFields },
  HLEN: key,
  HINCRBY: { weight: 2, args: (draw) => [keyAndField(draw), draw.integer()] },
  HINCRBYFLOAT: { weight: 2, args: (draw) => [keyAndField(draw), draw.float()] },
  HKEYS: { args: key, check: orderedWhilePacked('hash') },
  HVALS: { args: key, check: orderedWhilePacked('hash') },
  HGETALL: { args: key, check: orderedWhilePacked('hash', 2) },
  HRANDFIELD: {
    args: (draw) => [key(draw), draw.maybe([draw.index(), draw.maybe('WITHVALUES')], 0.8)],
    unfit: asksForEndlessPicks,
    check: randomPicks(
      (command) => [command.length > 3 ? 'HGETALL' : 'HKEYS', keyOf(command)],
      (command) => (command.length > 3 ? 2 : 1),
    ),
  },
  HSCAN: scanRule('hash'),
  'OBJECT ENCODING': key,
};
