import { expect, it } from 'vitest';
import type { Command } from './harness/family.ts';
import { onBoth, withFreshState, type Sides } from './harness/servers.ts';
import { describeAgainstRedis, PROTOCOLS } from './harness/suite.ts';
import { FIXTURES, FUNCTION_COMMANDS, SCRIPT_COMMANDS, SCRIPTS } from './lua/commands.ts';

const WORDS = ['2', 'a', 'a key\0\xff that is long', '', 'x'.repeat(70_000), '12'];

const WAYS_TO_RUN: Record<string, (script: string) => Command[]> = {
  EVAL: (script) => [['EVAL', script, ...WORDS]],
  EVAL_RO: (script) => [['EVAL_RO', script, ...WORDS]],
  FCALL: (script) => [
    [
      'FUNCTION',
      'LOAD',
      'REPLACE',
      `#!lua name=l\nredis.register_function('f', function(KEYS, ARGV) ${script} end)`,
    ],
    ['FCALL', 'f', ...WORDS],
  ],
};

async function expectSameReplies(sides: Sides, protocol: 2 | 3, commands: Command[]) {
  const [ours, theirs] = await onBoth(sides, (side) =>
    withFreshState(side, {}, async (connect) =>
      (await connect(protocol)).pipeline([...FIXTURES, ...commands]),
    ),
  );
  const differences = commands
    .map((command, at) => ({
      command: command.join(' ').slice(0, 200),
      ours: ours[FIXTURES.length + at].raw,
      redis: theirs[FIXTURES.length + at].raw,
    }))
    .filter((one) => one.ours !== one.redis);
  expect(differences).toEqual([]);
}

describeAgainstRedis('scripting', (sides) => {
  it.each(PROTOCOLS.flatMap((protocol) => Object.keys(WAYS_TO_RUN).map((way) => [way, protocol] as const)))(
    'answers %s alike in RESP%i',
    (way, protocol) => expectSameReplies(sides, protocol, SCRIPTS.flatMap(WAYS_TO_RUN[way])),
  );

  it.each(PROTOCOLS)('manages scripts alike in RESP%i', (protocol) =>
    expectSameReplies(sides, protocol, SCRIPT_COMMANDS),
  );

  it.each(PROTOCOLS)('manages functions alike in RESP%i', (protocol) =>
    expectSameReplies(sides, protocol, FUNCTION_COMMANDS),
  );

  it("restores each other's libraries", async () => {
    const load = (name: string, functionName: string) => [
      'FUNCTION',
      'LOAD',
      `#!lua name=${name}\nredis.register_function('${functionName}', function() return '${name.repeat(20)}' end)`,
    ];
    const flush = ['FUNCTION', 'FLUSH'];
    const payloads = await onBoth(sides, async ({ control }) => {
      await control.pipeline([flush, load('one', 'f'), load('two', 'g')]);
      return (await control.value('FUNCTION', 'DUMP')) as string;
    });
    const commands = payloads.flatMap((payload) =>
      [[], ['APPEND'], ['REPLACE'], ['FLUSH']].flatMap((policy) =>
        [load('one', 'h'), load('other', 'g'), load('other', 'h')].flatMap((existing) => [
          flush,
          existing,
          ['FUNCTION', 'RESTORE', payload, ...policy],
          ...['f', 'g', 'h'].map((name) => ['FCALL', name, '0']),
        ]),
      ),
    );
    await expectSameReplies(sides, 2, commands);
  });

  it('counts each error once', async () => {
    const [ours, theirs] = await onBoth(sides, async ({ control }) => {
      await control.pipeline([...FIXTURES, ['CONFIG', 'RESETSTAT'], ...SCRIPTS.flatMap(WAYS_TO_RUN.EVAL)]);
      const info = (await control.value('INFO', 'errorstats', 'commandstats')) as string;
      return info
        .replace(/usec\w*=[\d.]+,/g, '')
        .match(/^(errorstat_|cmdstat_(eval|get|incr|multi):).*/gm)!
        .toSorted();
    });
    expect(ours).toEqual(theirs);
  });
});
