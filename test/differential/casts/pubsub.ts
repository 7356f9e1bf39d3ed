import type { Draw } from '../harness/draw.ts';
import type { Family, Rule } from '../harness/family.ts';
import type { Cast } from '../harness/scenario.ts';

const channel = (draw: Draw) => draw.pick(['news', 'news', 'new', 'art', '', 'n\0\xff', 'n*']);
const pattern = (draw: Draw) => draw.pick(['*', 'n*', 'ne?s', '[a-m]*', 'news', '', 'n\\*']);
const channels = (draw: Draw) => draw.few(() => channel(draw));
const patterns = (draw: Draw) => draw.few(() => pattern(draw));
const message = (draw: Draw) => [channel(draw), draw.member()];

/** A pattern that matches one channel at most, since a longer list has no order. */
const listing: Rule = {
  args: (draw) => draw.pick(['ne?s', 'a*', 'x']),
  unfit: (command) => command.length === 2,
};

const publisher: Family = {
  PUBLISH: { weight: 6, args: message },
  SPUBLISH: { weight: 2, args: message },
  'PUBSUB NUMSUB': (draw) => draw.maybe(channels(draw), 0.9),
  'PUBSUB SHARDNUMSUB': (draw) => draw.maybe(channels(draw), 0.9),
  'PUBSUB NUMPAT': () => [],
  'PUBSUB CHANNELS': listing,
  'PUBSUB SHARDCHANNELS': listing,
};

const subscriber: Family = {
  SUBSCRIBE: { weight: 2, args: channels },
  PSUBSCRIBE: { weight: 2, args: patterns },
  SSUBSCRIBE: channels,
  UNSUBSCRIBE: { weight: 2, args: (draw) => draw.maybe(channels(draw), 0.6) },
  PUNSUBSCRIBE: { weight: 2, args: (draw) => draw.maybe(patterns(draw), 0.6) },
  SUNSUBSCRIBE: (draw) => draw.maybe(channels(draw), 0.6),
  PUBLISH: message,
  PING: (draw) => draw.maybe(draw.member()),
  GET: { weight: 0.5, args: () => 'a' },
  'CLIENT GETNAME': { weight: 0.2, args: () => [] },
  RESET: { weight: 0.3, args: () => [] },
};

const UNSUBSCRIBED = /^(.3\r\n\$\d+\r\n[ps]?unsubscribe\r\n)(.*\r\n)(:\d+\r\n)$/s;
const PATTERN_MESSAGE = /^.4\r\n\$8\r\npmessage\r\n/;

/** Redis keeps subscriptions in hash tables: leaving them all, or matching several, goes in any order. */
function sortRuns(frames: string[]): string[] {
  const sorted: string[] = [];
  let run: string[] = [];
  for (const frame of frames) {
    const left = UNSUBSCRIBED.exec(frame);
    if (left) {
      sorted.push(left[1] + left[3]);
      run.push(left[2]);
    } else if (PATTERN_MESSAGE.test(frame)) {
      run.push(frame);
    } else {
      sorted.push(...run.toSorted(), frame);
      run = [];
    }
  }
  return [...sorted, ...run.toSorted()];
}

export const pubsub: Cast = {
  roles: [publisher, subscriber, subscriber],
  config: { 'notify-keyspace-events': 'KA' },
  normalize: sortRuns,
};
