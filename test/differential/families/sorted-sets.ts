import { asksForEndlessPicks, keyOf, randomPicks } from '../harness/checks.ts';
import type { Draw, Words } from '../harness/draw.ts';
import type { Family, Rule } from '../harness/family.ts';
import { scanRule } from './scans.ts';

type Bounds = (draw: Draw) => Words[];

const key = (draw: Draw) => draw.key('zset');
const keyAndMember = (draw: Draw) => [key(draw), draw.member()];
const keyAndMembers = (draw: Draw) => [key(draw), draw.many(() => draw.member())];
const score = (draw: Draw) => (draw.chance(0.02) ? draw.float() : draw.score());
const limit = (draw: Draw) => ['LIMIT', draw.count(), draw.count()];
const pop = (draw: Draw) => [key(draw), draw.maybe(draw.count())];
const rank = (draw: Draw) => [keyAndMember(draw), draw.maybe('WITHSCORE')];

const ranks: Bounds = (draw) => [draw.index(), draw.index()];
const scores: Bounds = (draw) =>
  ['-inf', '+inf'].map((end) => draw.pick(['', '', '(']) + (draw.chance(0.3) ? end : draw.float()));
const names: Bounds = (draw) =>
  ['-', '+'].map((end) => {
    if (draw.chance(0.1)) return draw.pick(['-', '+', '+a', '-a', 'a', '', '(', '[']);
    return draw.chance(0.3) ? end : draw.pick(['[', '(']) + draw.member();
  });

/** Ranges by name are defined only where all scores are equal, so those commands keep to such keys. */
const lexKey = (draw: Draw) => (draw.chance(0.9) ? `lex:${draw.between(0, 1)}` : key(draw));
const isLexKey = (word = '') => word.startsWith('lex:');

/** On any other key, only bounds that are malformed or have no name in them give a defined reply. */
function mayMeetMixedScores(source: string | undefined, bounds: string[]): boolean {
  const wellFormed = bounds.every((bound) => /^[[(]|^[+-]$/.test(bound));
  return !isLexKey(source) && wellFormed && bounds.some((bound) => /^[[(]/.test(bound));
}

function byName(args: Rule['args']): Rule {
  return {
    args: (draw) => [lexKey(draw), args(draw)],
    unfit: (command) => mayMeetMixedScores(command[1], command.slice(2, 4)),
  };
}

function rangeUnfit(sourceAt: number): Rule['unfit'] {
  return (command) =>
    (sourceAt > 1 && isLexKey(command[1])) ||
    (command.some((word) => word.toUpperCase() === 'BYLEX') &&
      mayMeetMixedScores(command[sourceAt], command.slice(sourceAt + 1, sourceAt + 3)));
}

function anyRange(draw: Draw): Words {
  const [by, bounds] = draw.pick<[Words, Bounds]>([
    [[], ranks],
    ['BYSCORE', scores],
    ['BYLEX', names],
  ]);
  const reverse = draw.chance(0.4);
  return [
    by === 'BYLEX' ? lexKey(draw) : key(draw),
    reverse && bounds !== ranks ? bounds(draw).toReversed() : bounds(draw),
    by,
    reverse ? 'REV' : [],
    draw.options(
      'WITHSCORES',
      limit(draw),
      limit(draw),
      draw.maybe(draw.pick(['REV', 'BYSCORE', 'BYLEX']), 0.3),
    ),
  ];
}

function inputs(draw: Draw): Words {
  const [count, keys] = draw.countedKeys(draw.pick(['zset', 'zset', 'zset', 'set']));
  const mixed = keys.map((name) => (draw.chance(0.15) ? draw.key('set') : name));
  const weights = ['WEIGHTS', keys.map(() => draw.float())];
  return [count, mixed, draw.options(weights, ['AGGREGATE', draw.pick(['SUM', 'MIN', 'MAX'])], 'WITHSCORES')];
}

const storedInputs = (draw: Draw) => [key(draw), inputs(draw)];

export const sortedSets: Family = {
  ZADD: {
    weight: 8,
    args: (draw) =>
      draw.chance(0.25)
        ? [`lex:${draw.between(0, 1)}`, draw.many(() => [0, draw.member()])]
        : [
            key(draw),
            draw.options('NX', 'XX', 'GT', 'LT', 'CH', 'INCR'),
            draw.many(() => [score(draw), draw.member()]),
          ],
    unfit: ([, name, ...pairs]) =>
      isLexKey(name) && pairs.some((word, index) => index % 2 === 0 && word !== '0'),
  },
  ZINCRBY: { weight: 2, args: (draw) => [key(draw), draw.float(), draw.member()] },
  ZREM: keyAndMembers,
  ZCARD: key,
  ZSCORE: keyAndMember,
  ZMSCORE: keyAndMembers,
  ZRANK: rank,
  ZREVRANK: rank,
  ZCOUNT: (draw) => [key(draw), scores(draw)],
  ZLEXCOUNT: byName(names),
  ZRANGE: { weight: 4, args: anyRange, unfit: rangeUnfit(1) },
  ZRANGESTORE: { weight: 2, args: (draw) => [key(draw), anyRange(draw)], unfit: rangeUnfit(2) },
  ZREVRANGE: (draw) => [key(draw), ranks(draw), draw.options('WITHSCORES', draw.maybe(limit(draw), 0.2))],
  ZRANGEBYSCORE: (draw) => [key(draw), scores(draw), draw.options('WITHSCORES', limit(draw))],
  ZREVRANGEBYSCORE: (draw) => [key(draw), scores(draw).toReversed(), draw.options('WITHSCORES', limit(draw))],
  ZRANGEBYLEX: byName((draw) => [names(draw), draw.options(limit(draw), draw.maybe('WITHSCORES', 0.2))]),
  ZREVRANGEBYLEX: byName((draw) => [names(draw).toReversed(), draw.options(limit(draw))]),
  ZREMRANGEBYRANK: (draw) => [key(draw), ranks(draw)],
  ZREMRANGEBYSCORE: (draw) => [key(draw), scores(draw)],
  ZREMRANGEBYLEX: byName(names),
  ZPOPMIN: pop,
  ZPOPMAX: pop,
  ZMPOP: (draw) => [
    draw.countedKeys('zset'),
    draw.pick(['MIN', 'MAX']),
    draw.options(['COUNT', draw.count()]),
  ],
  ZUNION: inputs,
  ZINTER: inputs,
  ZDIFF: (draw) => (draw.chance(0.3) ? inputs(draw) : [draw.countedKeys('zset'), draw.maybe('WITHSCORES')]),
  ZUNIONSTORE: storedInputs,
  ZINTERSTORE: storedInputs,
  ZDIFFSTORE: (draw) => [key(draw), draw.chance(0.3) ? inputs(draw) : draw.countedKeys('zset')],
  ZINTERCARD: (draw) => [
    draw.chance(0.3) ? inputs(draw) : draw.countedKeys('zset'),
    draw.options(['LIMIT', draw.count()]),
  ],
  ZRANDMEMBER: {
    args: (draw) => [key(draw), draw.maybe([draw.index(), draw.maybe('WITHSCORES')], 0.8)],
    unfit: asksForEndlessPicks,
    check: randomPicks(
      (command) => ['ZRANGE', keyOf(command), '0', '-1', ...(command.length > 3 ? ['WITHSCORES'] : [])],
      (command) => (command.length > 3 ? 2 : 1),
    ),
  },
  ZSCAN: scanRule('zset'),
  'OBJECT ENCODING': key,
};
