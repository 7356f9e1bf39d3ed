import {
  asksForEndlessPicks,
  encodingProbe,
  hasOrder,
  keyOf,
  leavesOf,
  orderedWhilePacked,
  randomPicks,
  sameBytes,
  SCRATCH_KEY,
  unordered,
} from '../harness/checks.ts';
import type { Draw } from '../harness/draw.ts';
import type { Check, Family, Observation, Rule } from '../harness/family.ts';
import { scanRule } from './scans.ts';

const key = (draw: Draw) => draw.key('set');
const keys = (draw: Draw) => [
  draw.few(() => key(draw)),
  draw.maybe(
    draw.few(() => key(draw)),
    0.2,
  ),
];
const keyAndMembers = (draw: Draw) => [key(draw), draw.many(() => draw.member())];
const picksFromSet = randomPicks((command) => ['SMEMBERS', keyOf(command)]);

function poppedAreGone({ reply, before, after }: Observation): boolean {
  if (reply.type === '-') return true;
  const listed = (members: string[]) => JSON.stringify(members.toSorted());
  return listed([...leavesOf(reply), ...leavesOf(after[0])]) === listed(leavesOf(before[0]));
}

/** Each server pops other members, so a copy puts them back afterwards. */
const popAndRestore: Check = {
  before: (command) => [...picksFromSet.before!(command), ['COPY', keyOf(command), SCRATCH_KEY]],
  after: (command) => [
    ['SMEMBERS', keyOf(command)],
    ['EXISTS', keyOf(command)],
    ['RENAME', SCRATCH_KEY, keyOf(command)],
  ],
  agree: (ours, theirs, history) =>
    picksFromSet.agree(ours, theirs, history) &&
    poppedAreGone(ours) &&
    ours.after[1].raw === theirs.after[1].raw,
};

/** The result has an order when the inputs have one, and the set it is gathered in stays packed. */
const combine: Rule = {
  args: keys,
  check: {
    before: ([name, ...inputs]) => [
      ...inputs.map(encodingProbe),
      [`${name}STORE`, SCRATCH_KEY, ...inputs],
      encodingProbe(SCRATCH_KEY),
      ['DEL', SCRATCH_KEY],
    ],
    agree: (ours, theirs, history) =>
      theirs.before.every(({ text }) => hasOrder('set', text, history))
        ? sameBytes(ours, theirs)
        : unordered().agree(ours, theirs, history),
  },
};

const combineAndStore: Rule = {
  args: (draw) => [key(draw), keys(draw)],
  check: {
    before: (command) => command.slice(2).map(encodingProbe),
    agree(ours, theirs, history) {
      history.setOrderLost ||= theirs.before.some(({ text }) => text === 'hashtable');
      return sameBytes(ours, theirs);
    },
  },
};

export const sets: Family = {
  SADD: { weight: 4, args: keyAndMembers },
  SREM: { weight: 2, args: keyAndMembers },
  SISMEMBER: (draw) => [key(draw), draw.member()],
  SMISMEMBER: keyAndMembers,
  SCARD: key,
  SMEMBERS: { args: key, check: orderedWhilePacked('set') },
  SMOVE: { weight: 2, args: (draw) => [key(draw), key(draw), draw.member()] },
  SPOP: { args: (draw) => [key(draw), draw.maybe(draw.count())], check: popAndRestore },
  SRANDMEMBER: {
    args: (draw) => [key(draw), draw.maybe(draw.index(), 0.8)],
    unfit: asksForEndlessPicks,
    check: picksFromSet,
  },
  SINTER: combine,
  SUNION: combine,
  SDIFF: combine,
  SINTERSTORE: combineAndStore,
  SUNIONSTORE: combineAndStore,
  SDIFFSTORE: combineAndStore,
  SINTERCARD: (draw) => [draw.countedKeys('set'), draw.options(['LIMIT', draw.count()])],
  SSCAN: scanRule('set'),
  'OBJECT ENCODING': key,
};
