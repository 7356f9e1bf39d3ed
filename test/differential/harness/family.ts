/**
 * A family is a table from a command's name to a function that draws its arguments. The harness adds
 * keys of every type, damages some commands and changes their case, so a family only draws sensible calls.
 *
 * @example
 * describeFamily('bitmaps', {
 *   GETBIT: (draw) => [draw.key('string'), draw.index()],
 *   BITCOUNT: (draw) => [draw.key('string'), draw.maybe([draw.index(), draw.index()])],
 * });
 */
import type { Reply } from '../../support/resp-client.ts';
import type { Draw, Words } from './draw.ts';

export type Command = string[];

/** What one server answered to a command and to the probes around it. */
export interface Observation {
  command: Command;
  reply: Reply;
  before: Reply[];
  after: Reply[];
}

/** What earlier steps of a sequence mean for later ones. */
export interface History {
  /** A packed set may have been filled from a hash table, whose order differs from server to server. */
  setOrderLost: boolean;
  /** Whether a list is a listpack may turn on how Redis lays out its nodes, which the engine does not copy. */
  listLayoutMatters?: boolean;
}

/** How to compare replies that Redis does not fix byte for byte. */
export interface Check {
  before?: (command: Command) => Command[];
  after?: (command: Command) => Command[];
  agree: (ours: Observation, theirs: Observation, history: History) => boolean;
}

export interface Rule {
  args: (draw: Draw) => Words;
  /** How often it is drawn; 1 by default. */
  weight?: number;
  /** Without one, the replies must be the same bytes. */
  check?: Check;
  /** Refuses a drawn, perhaps damaged, command that would be slow or would depend on the moment it runs. */
  unfit?: (command: Command, earlier: Step[]) => boolean;
}

export type Family = Record<string, Rule | Rule['args']>;

export interface Step {
  command: Command;
  check?: Check;
  unfit?: Rule['unfit'];
}

export interface Sequence {
  protocol: 2 | 3;
  /** Settings that differ from the defaults. */
  config: Record<string, string>;
  steps: Step[];
}
