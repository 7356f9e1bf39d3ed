/** Turns a family into sequences: picks sizes and settings, fills keys, draws commands and damages some. */
import { Draw, flatten, type Scale, type Words } from './draw.ts';
import type { Command, Family, Rule, Sequence, Step } from './family.ts';
import { INTEGER_EDGES, NOT_INTEGERS } from './values.ts';

export interface Profile {
  rounds: number;
  steps: number;
  settle: (draw: Draw) => { scale: Scale; config: Record<string, string> };
}

export const PROFILES: Record<string, Profile> = {
  'small values': {
    rounds: 12,
    steps: 200,
    settle: () => ({ scale: { elements: 6, elementBytes: 64, longShare: 0.01 }, config: {} }),
  },
  'lowered thresholds': {
    rounds: 8,
    steps: 150,
    settle(draw) {
      const entries = draw.pick([0, 1, 4, 4, 8]);
      const bytes = String(draw.pick([3, 8, 8, 30]));
      return {
        scale: { elements: Math.max(4, entries), elementBytes: Number(bytes), longShare: 0.02 },
        config: {
          'hash-max-listpack-entries': String(entries),
          'hash-max-listpack-value': bytes,
          // Were it the lower limit, a union's encoding would follow the order of a hash table.
          'set-max-intset-entries': String(entries + draw.pick([0, 2])),
          'set-max-listpack-entries': String(entries),
          'set-max-listpack-value': bytes,
          'zset-max-listpack-entries': String(entries),
          'zset-max-listpack-value': bytes,
          'list-max-listpack-size': String(entries),
        },
      };
    },
  },
  'sizes around the default thresholds': {
    rounds: 4,
    steps: 80,
    settle: (draw) => ({
      scale: {
        elements: draw.pick([128, 128, 512]),
        elementBytes: 64,
        longShare: draw.pick([0, 0.002, 0.3]),
      },
      config: {},
    }),
  },
  'large values': {
    rounds: 1,
    steps: 50,
    settle: (draw) => ({
      scale: draw.pick([
        { elements: 3000, elementBytes: 200, longShare: 0.01 },
        { elements: 8, elementBytes: draw.pick([2040, 4090, 8190, 20_000, 70_000]), longShare: 0.4 },
      ]),
      config: {},
    }),
  },
};

const FILLERS: Record<string, (draw: Draw, key: string, members: string[]) => Words> = {
  string: (draw, key) => ['SET', key, draw.value()],
  hash: (draw, key, members) => ['HSET', key, members.map((field) => [field, draw.between(-3, 50)])],
  list: (_, key, members) => ['RPUSH', key, members],
  set: (_, key, members) => ['SADD', key, members],
  zset: (draw, key, members) => ['ZADD', key, members.map((member) => [draw.score(), member])],
};

function fill(draw: Draw, type: string, key: string): Step {
  const first = draw.between(0, 3);
  const members = draw.times(Math.max(1, draw.size()), (position) =>
    draw.chance(draw.scale.longShare) ? draw.longText() : draw.nthMember(first + position),
  );
  if (draw.chance(0.5)) members.reverse();
  return { command: flatten(FILLERS[type](draw, key, members)) };
}

/** What goes on around a family's own commands: keys appear, go, get a deadline and show their encoding. */
function background(draw: Draw): Step {
  const type = draw.pick(Object.keys(FILLERS));
  const key = draw.key(type);
  if (draw.chance(0.4)) return fill(draw, type, key);
  return {
    command: draw.pick([
      ['DEL', key],
      ['OBJECT', 'ENCODING', key],
      ['PEXPIREAT', key, '4102444800000'],
    ]),
  };
}

function damage(draw: Draw, args: string[]) {
  const position = draw.between(0, Math.max(0, args.length - 1));
  const junk = () =>
    draw.pick(draw.pick([INTEGER_EDGES, NOT_INTEGERS, ['0', '1', '-1', 'bogus', 'NX', 'COUNT']]));
  draw.pick([
    () => args.pop(),
    () => args.splice(position),
    () => args.splice(position, 1),
    () => args.splice(position, 1, junk()),
    () => args.splice(position, 1, junk()),
    () => args.splice(position, 1, draw.key()),
    () => args.push(junk()),
    () => args.push(...args.slice(-draw.between(1, 3))),
  ])();
}

function changeCase(draw: Draw, word: string): string {
  if (!/^[A-Z_-]{2,20}$/.test(word)) return word;
  return word.replaceAll(/./g, (letter) => (draw.chance(0.7) ? letter.toLowerCase() : letter));
}

/** Gives a function that draws one of the family's commands. */
export function stepsOf(family: Family): (draw: Draw, earlier: Step[]) => Step {
  const choices = Object.entries(family).flatMap(([name, entry]) => {
    const rule: Rule = typeof entry === 'function' ? { args: entry } : entry;
    return Array.from({ length: Math.round((rule.weight ?? 1) * 10) }, () => ({ name, rule }));
  });
  return (draw, earlier) => {
    for (;;) {
      const { name, rule } = draw.pick(choices);
      const args = flatten(rule.args(draw));
      for (let share = 0.12; draw.chance(share); share = 0.35) damage(draw, args);
      let command: Command = [...name.split(' '), ...args];
      if (draw.chance(0.2)) command = command.map((word) => changeCase(draw, word));
      if (!rule.unfit?.(command, earlier)) return { command, check: rule.check, unfit: rule.unfit };
    }
  };
}

export function generate(family: Family, profile: Profile, seed: number, protocol: 2 | 3): Sequence {
  const { scale, config } = profile.settle(new Draw(~seed));
  const draw = new Draw(seed, scale);
  if (draw.chance(0.5)) config['notify-keyspace-events'] = 'KEAmn';
  const steps = Object.keys(FILLERS).flatMap((type) =>
    draw.times(draw.between(1, 2), (number) => fill(draw, type, `${type}:${number}`)),
  );
  const drawStep = stepsOf(family);
  while (steps.length < profile.steps)
    steps.push(draw.chance(0.15) ? background(draw) : drawStep(draw, steps));
  return { protocol, config, steps };
}
