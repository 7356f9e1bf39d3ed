import { expect, it } from 'vitest';
import { plain, type Reply } from '../support/resp-client.ts';
import { blocking } from './casts/blocking.ts';
import { pubsub } from './casts/pubsub.ts';
import { everyBasicCommand } from './families/index.ts';
import { Draw } from './harness/draw.ts';
import type { Step } from './harness/family.ts';
import { stepsOf } from './harness/generate.ts';
import { findDifference } from './harness/sequence.ts';
import { onBoth, withFreshState, type Sides } from './harness/servers.ts';
import { describeAgainstRedis, expectNoDifference, FUZZ_TIMEOUT_MS, PROTOCOLS } from './harness/suite.ts';

/** Commands that Redis has only with a module loaded. */
const MODULE_COMMAND = /^bf\./;

const TAKES_KEY_COUNT = /MPOP$|INTERCARD$|^Z(UNION|INTER|DIFF)/i;

/** Where the command would refuse a key count such as `1x` or 2^32 + 1, Redis's GETKEYS takes it for 1. */
function hasPlainKeyCount({ command: [, , name, ...args] }: Step): boolean {
  const count = args[/^B|STORE$/i.test(name) ? 1 : 0] ?? '';
  return !TAKES_KEY_COUNT.test(name) || /^(0|-?[1-9]\d?|[a-z].*)$/.test(count);
}

function withoutNotes({ items }: Reply): string {
  return (items[0].text === 'notes' ? items.slice(2) : items).map(({ raw }) => raw).join('');
}

/** Every command and subcommand by its name. Tips and notes are advice in prose, and are left out. */
function describeAll(entries: Reply[]): [string, object][] {
  return entries.flatMap(
    ({ items: [name, arity, flags, first, last, step, categories, , keySpecs, subcommands] }) => [
      [
        name.text!,
        {
          arity: plain(arity),
          flags: flags.raw,
          keys: [first, last, step].map(plain),
          categories: categories.raw,
          keySpecs: [keySpecs.type, ...keySpecs.items.map(withoutNotes)],
        },
      ],
      ...describeAll(subcommands.items),
    ],
  );
}

function readTables(sides: Sides, protocol: 2 | 3) {
  return onBoth(sides, (side) =>
    withFreshState(side, {}, async (connect) => {
      const { items } = await (await connect(protocol)).call('COMMAND', 'INFO');
      return new Map(describeAll(items));
    }),
  );
}

describeAgainstRedis('COMMAND', (sides) => {
  it.each(PROTOCOLS)('describes each command as Redis does in RESP%i', async (protocol) => {
    const [ours, theirs] = await readTables(sides, protocol);
    const names = [...ours.keys()].filter((name) => !MODULE_COMMAND.test(name));
    expect(names).toEqual(expect.arrayContaining(['get', 'client|id']));
    for (const name of names) expect.soft({ name, ...ours.get(name) }).toEqual({ name, ...theirs.get(name) });
  });

  it.each(['GETKEYS', 'GETKEYSANDFLAGS'])(
    '%s finds the same keys',
    { timeout: FUZZ_TIMEOUT_MS },
    (subcommand) => {
      const drawStep = stepsOf(Object.assign({}, ...blocking.roles, ...pubsub.roles, everyBasicCommand));
      return expectNoDifference(10, (seed) => {
        const draw = new Draw(seed);
        const steps = draw.times(300, (): Step => ({
          command: ['COMMAND', subcommand, ...drawStep(draw, []).command],
        }));
        return findDifference(sides, {
          protocol: seed % 2 === 0 ? 2 : 3,
          config: {},
          steps: steps.filter(hasPlainKeyCount),
        });
      });
    },
  );
});
