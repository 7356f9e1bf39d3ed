/** Sends one connection's sequence to both servers, and compares replies, keyspace events and final data. */
import type { Reply, RespClient } from '../../support/resp-client.ts';
import { sameBytes, sameEncoding } from './checks.ts';
import { compareData, readData } from './data.ts';
import type { History, Observation, Sequence, Step } from './family.ts';
import { differ, showCommand, showConfig, showDifference, shrink, type Difference } from './report.ts';
import { onBoth, withFreshState, type Side, type Sides } from './servers.ts';

async function observe(client: RespClient, steps: Step[]): Promise<Observation[]> {
  const plans = steps.map(({ command, check }) => ({
    command,
    before: check?.before?.(command) ?? [],
    after: check?.after?.(command) ?? [],
  }));
  const replies = await client.pipeline(
    plans.flatMap(({ before, command, after }) => [...before, command, ...after]),
  );
  let position = 0;
  const next = (): Reply => replies[position++];
  return plans.map(({ command, before, after }) => ({
    command,
    before: before.map(next),
    reply: next(),
    after: after.map(next),
  }));
}

async function readEvents(subscriber: RespClient): Promise<string> {
  await subscriber.call('PING');
  return subscriber.pushes.map(({ items }) => `${items[2].text} ${items[3].text}; `).join('');
}

function run(side: Side, { protocol, config, steps }: Sequence) {
  return withFreshState(side, config, async (connect) => {
    const subscriber = config['notify-keyspace-events'] ? await connect(3) : undefined;
    subscriber?.send('PSUBSCRIBE', '__key*');
    await subscriber?.read();
    const observations = await observe(await connect(protocol), steps);
    const events = subscriber ? await readEvents(subscriber) : '';
    return { observations, events, data: await readData(side.control) };
  });
}

const SHRINKS_A_LIST = /^([LR]POP|LMPOP|LMOVE|RPOPLPUSH|LREM|LTRIM|LSET)$/i;
const ADDS_TO_A_LIST = /^([LR]PUSHX?|LINSERT|LSET)$/i;
/** Well short of the 8 KB at which Redis splits a list, whatever each element's overhead is. */
const SURELY_PACKED_BYTES = 6000;

/** Redis packs a list again only once it is down to one node, and it counts bytes in its own format. */
function listLayoutMatters({ config, steps }: Sequence): boolean {
  const commands = (names: RegExp) =>
    steps.map(({ command }) => command).filter(([name]) => names.test(name));
  const addedBytes = commands(ADDS_TO_A_LIST)
    .flatMap((command) => command.slice(2))
    .join('..').length;
  return (
    addedBytes > SURELY_PACKED_BYTES ||
    ('list-max-listpack-size' in config && commands(SHRINKS_A_LIST).length > 0)
  );
}

function agreeByDefault(ours: Observation, theirs: Observation, history: History): boolean {
  return /^OBJECT$/i.test(ours.command[0])
    ? sameEncoding(ours.reply, theirs.reply, history)
    : sameBytes(ours, theirs);
}

async function compare(sides: Sides, sequence: Sequence): Promise<Difference | undefined> {
  const [ours, theirs] = await onBoth(sides, (side) => run(side, sequence));
  const history: History = { setOrderLost: false, listLayoutMatters: listLayoutMatters(sequence) };
  for (const [index, { command, check }] of sequence.steps.entries()) {
    const [our, their] = [ours.observations[index], theirs.observations[index]];
    if ((check?.agree ?? agreeByDefault)(our, their, history)) continue;
    const show = ({ reply, before, after }: Observation) =>
      [reply, ...before, ...after].map(({ raw }) => raw).join(' | ');
    return { what: `the reply to ${showCommand(command)}`, ours: show(our), theirs: show(their) };
  }
  return (
    compareData(ours.data, theirs.data, history) ?? differ('keyspace events', ours.events, theirs.events)
  );
}

/** Nothing when the servers agree; otherwise the shrunk sequence and what differs. */
export async function findDifference(sides: Sides, sequence: Sequence): Promise<string | undefined> {
  const first = await compare(sides, sequence);
  if (!first) return undefined;
  const { steps, difference } = await shrink(sequence.steps, first, (fewer) =>
    compare(sides, { ...sequence, steps: fewer }),
  );
  return [
    `HELLO ${sequence.protocol}`,
    ...showConfig(sequence.config),
    ...steps.map(({ command }) => showCommand(command)),
    showDifference(difference),
  ].join('\n');
}
