/**
 * Several connections take turns. A turn ends when its replies have arrived or the server reports the
 * connection as blocked, so both servers see the same order and every connection must hear the same.
 */
import type { Reply, RespClient } from '../../support/resp-client.ts';
import { compareData, readData } from './data.ts';
import { Draw } from './draw.ts';
import type { Command, Family, Sequence, Step } from './family.ts';
import { stepsOf } from './generate.ts';
import { differ, showCommand, showConfig, showDifference, shrink, type Difference } from './report.ts';
import { onBoth, withFreshState, type Side, type Sides } from './servers.ts';

/** A word such as `@1` in a command stands for that connection's id. */
export interface Turn extends Step {
  connection: number;
}

export interface Scenario extends Sequence {
  steps: Turn[];
}

/** No server knows this command, so its error marks the end of earlier output in any state but MULTI. */
const MARKER = 'END-OF-TURN';
const MAY_BLOCK = /^(B[LRZ]|XREAD|WAIT)/i;
const MAY_REPLY_OFTEN = /SUBSCRIBE$|^EXEC$/i;
const DELIVERIES = new Set(['message', 'pmessage', 'smessage', 'invalidate']);

const isDelivery = (frame: Reply) => DELIVERIES.has(frame.items[0]?.text ?? '');

/** A connection and everything that it has heard. */
class Actor {
  readonly heard: string[] = [];
  readonly id: string;
  blocked = false;
  #client: RespClient;
  #control: RespClient;
  #inTransaction = false;

  constructor(client: RespClient, control: RespClient, id: string) {
    this.#client = client;
    this.#control = control;
    this.id = id;
  }

  async act(command: Command) {
    this.#client.send(...command);
    if (MAY_BLOCK.test(command[0])) {
      while (this.#client.unread === 0 && !this.blocked) this.blocked = await this.#isBlocked();
      if (this.blocked) return this.#note('(blocked)');
    }
    const { raw } = await this.#hearReply();
    const name = command[0].toUpperCase();
    if (name === 'MULTI' && raw === '+OK\r\n') this.#inTransaction = true;
    if (name === 'EXEC' || (/^(DISCARD|RESET)$/.test(name) && raw[0] === '+')) this.#inTransaction = false;
    if (MAY_REPLY_OFTEN.test(name) && !this.#inTransaction) await this.#hearTheRest();
  }

  async resumeIfServed(turn: number) {
    if (!this.blocked || (await this.#isBlocked())) return;
    this.blocked = false;
    this.#note(`(woken by turn ${turn})`);
    await this.#hearReply();
  }

  async finish() {
    if (!this.blocked) await this.#hearTheRest();
  }

  #note(text: string) {
    this.heard.push(text);
  }

  async #isBlocked(): Promise<boolean> {
    return / flags=\w*b/.test(String(await this.#control.value('CLIENT', 'LIST', 'ID', this.id)));
  }

  async #hearReply(): Promise<Reply> {
    for (;;) {
      const frame = await this.#client.read();
      this.#note(frame.raw);
      if (!isDelivery(frame)) return frame;
    }
  }

  async #hearTheRest() {
    this.#client.send(MARKER);
    for (let frame; !(frame = await this.#client.read()).text?.includes(MARKER);) this.#note(frame.raw);
  }
}

/** HELLO's reply holds the connection's id and the server's patch version. */
function withoutIdentity(frame: string): string {
  return frame
    .replace(/(\$2\r\nid\r\n):\d+/g, '$1:id')
    .replace(/(\$7\r\nversion\r\n)\$\d+\r\n7\.2\.\d+/g, '$17.2');
}

function play(side: Side, { protocol, config, steps }: Scenario) {
  return withFreshState(side, config, async (connect) => {
    const actors: Actor[] = [];
    while (actors.length <= Math.max(...steps.map(({ connection }) => connection))) {
      const client = await connect(protocol);
      actors.push(new Actor(client, side.control, String(await client.value('CLIENT', 'ID'))));
    }
    for (const [turn, { connection, command }] of steps.entries()) {
      if (actors[connection].blocked) continue;
      await actors[connection].act(
        command.map((word) => (/^@\d$/.test(word) ? (actors[Number(word[1])]?.id ?? '0') : word)),
      );
      for (const actor of actors) await actor.resumeIfServed(turn + 1);
    }
    for (const actor of actors) await actor.finish();
    return {
      heard: actors.map(({ heard }) => heard.map(withoutIdentity)),
      data: await readData(side.control),
    };
  });
}

/** Puts what a connection heard into a form that does not depend on what Redis leaves open. */
export type Normalize = (frames: string[]) => string[];

async function compare(
  sides: Sides,
  scenario: Scenario,
  normalize: Normalize,
): Promise<Difference | undefined> {
  const [ours, theirs] = await onBoth(sides, (side) => play(side, scenario));
  for (const connection of theirs.heard.keys()) {
    const [our, their] = [ours, theirs].map(({ heard }) => normalize(heard[connection]).join(''));
    const difference = differ(`what connection ${connection} heard`, our, their);
    if (difference) return difference;
  }
  return compareData(ours.data, theirs.data, { setOrderLost: false });
}

/** Nothing when the servers agree; otherwise the shrunk scenario and what differs. */
export async function findScenarioDifference(
  sides: Sides,
  scenario: Scenario,
  normalize: Normalize = (frames) => frames,
): Promise<string | undefined> {
  const first = await compare(sides, scenario, normalize);
  if (!first) return undefined;
  const { steps, difference } = await shrink(scenario.steps, first, (fewer) =>
    compare(sides, { ...scenario, steps: fewer }, normalize),
  );
  return [
    `HELLO ${scenario.protocol}`,
    ...showConfig(scenario.config),
    ...steps.map(({ connection, command }) => `${connection}: ${showCommand(command)}`),
    showDifference(difference),
  ].join('\n');
}

/** What a random scenario is made of. */
export interface Cast {
  /** The commands that each connection draws from. Their replies must be the same bytes. */
  roles: Family[];
  /** Sent first, each by the connection with its number. */
  opening?: Turn[];
  config?: Record<string, string>;
  normalize?: Normalize;
}

const TURNS = 100;

export function generateScenario(
  { roles, opening = [], config = {} }: Cast,
  seed: number,
  protocol: 2 | 3,
): Scenario {
  const draw = new Draw(seed, { elements: 3, elementBytes: 64, longShare: 0 });
  const drawers = roles.map(stepsOf);
  const steps = [...opening];
  while (steps.length < TURNS) {
    const connection = draw.between(0, roles.length - 1);
    steps.push({ connection, ...drawers[connection](draw, steps) });
  }
  return { protocol, config, steps };
}

/** Reads lines such as `1: BLPOP jobs 0`. */
export function parseTurns(script: string): Turn[] {
  return script
    .trim()
    .split(/\s*[\n;]\s*/)
    .map((line) => {
      const [connection, ...command] = line.split(' ');
      return { connection: Number.parseInt(connection), command };
    });
}
