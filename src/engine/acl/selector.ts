import { matchesGlob } from '../../bytes/glob.ts';
import type { Slice } from '../../bytes/slice.ts';
import type { Args } from '../commands/command.ts';
import type { Command } from '../commands/table.ts';

/** What a key pattern grants, or a command needs, as bits. */
export const READS = 1;
export const WRITES = 2;

export interface Pattern {
  readonly glob: Slice;
  readonly rights: number;
}

/** Why a command is not allowed. `index` is that of the word which names the key or the channel. */
export interface Denial {
  readonly reason: 'command' | 'key' | 'channel';
  readonly index: number;
}

const KEY_PREFIXES = ['', '%R~', '%W~', '~'];

/** How many of the words after a command's name are channels. */
const CHANNEL_COUNTS = new Map([
  ['publish', 1],
  ['spublish', 1],
  ['subscribe', Infinity],
  ['ssubscribe', Infinity],
  ['psubscribe', Infinity],
]);

function rightsFor(use: string): number {
  return (use.includes('access') ? READS : 0) | (/insert|update|delete/.test(use) ? WRITES : 0);
}

/** One set of permissions. A call is allowed if a single selector allows its command, keys and channels. */
export class Selector {
  /** What holds for every command that is not among the exceptions. */
  allowsCommands = false;
  exceptions = new Set<Command>();
  /** For a command that is otherwise denied, the first arguments that it may have, in lower case. */
  firstArguments = new Map<Command, Set<string>>();
  /** Whether each name was added or removed since `@all`, oldest first, for showing the rules again. */
  commandRules = new Map<string, boolean>();
  /** Patterns by their text. */
  keys: Map<string, Pattern> | 'all' = new Map();
  channels: Map<string, Slice> | 'all';

  constructor(allowsChannels: boolean) {
    this.channels = allowsChannels ? 'all' : new Map();
  }

  get allowsEverything(): boolean {
    return (
      this.allowsCommands && this.exceptions.size === 0 && this.keys === 'all' && this.channels === 'all'
    );
  }

  get readsEveryKey(): boolean {
    return this.keys === 'all' || ((this.keys.get('*')?.rights ?? 0) & READS) !== 0;
  }

  clone(): Selector {
    const copy = new Selector(true);
    copy.allowsCommands = this.allowsCommands;
    copy.exceptions = new Set(this.exceptions);
    copy.firstArguments = new Map(Array.from(this.firstArguments, ([one, words]) => [one, new Set(words)]));
    copy.commandRules = new Map(this.commandRules);
    copy.keys = this.keys === 'all' ? 'all' : new Map(this.keys);
    copy.channels = this.channels === 'all' ? 'all' : new Map(this.channels);
    return copy;
  }

  denial(command: Command, args: Args): Denial | undefined {
    if (!this.allowsCommand(command, args)) return { reason: 'command', index: 0 };
    if (this.keys !== 'all') {
      for (const [index, use] of command.keysIn(args) ?? []) {
        if (!this.allowsKey(args[index], rightsFor(use))) return { reason: 'key', index };
      }
    }
    const lastChannel = Math.min(CHANNEL_COUNTS.get(command.name) ?? 0, args.length - 1);
    for (let index = 1; index <= lastChannel; index++) {
      if (!this.allowsChannel(args[index], command.name === 'psubscribe'))
        return { reason: 'channel', index };
    }
    return undefined;
  }

  /** A subscription to a pattern needs that very pattern. */
  allowsChannel(name: Slice, isPattern: boolean): boolean {
    if (this.channels === 'all') return true;
    if (isPattern) return this.channels.has(name.text());
    for (const glob of this.channels.values()) if (matchesGlob(glob, name)) return true;
    return false;
  }

  /** The rules that would make it again, as ACL GETUSER shows them. */
  describe(): { commands: string; keys: string; channels: string } {
    const { keys, channels } = this;
    const commands = [['@all', this.allowsCommands] as const, ...this.commandRules];
    return {
      commands: commands.map(([name, isAllowed]) => (isAllowed ? '+' : '-') + name).join(' '),
      keys:
        keys === 'all' ? '~*' : Array.from(keys, ([text, key]) => KEY_PREFIXES[key.rights] + text).join(' '),
      channels: channels === 'all' ? '&*' : Array.from(channels.keys(), (text) => `&${text}`).join(' '),
    };
  }

  /** The same in one line, as ACL LIST shows them. */
  toRules(): string {
    const { commands, keys, channels } = this.describe();
    return [keys, this.channels !== 'all' && 'resetchannels', channels, commands].filter(Boolean).join(' ');
  }

  private allowsCommand(command: Command, args: Args): boolean {
    if (this.allowsCommands !== this.exceptions.has(command) || command.has('no_auth')) return true;
    for (const word of args.length > 1 ? (this.firstArguments.get(command) ?? []) : []) {
      if (word.length === args[1].length && word === lowerCase(args[1].text())) return true;
    }
    return false;
  }

  private allowsKey(key: Slice, needed: number): boolean {
    if (this.keys === 'all') return true;
    for (const { glob, rights } of this.keys.values()) {
      if ((rights & needed) === needed && matchesGlob(glob, key)) return true;
    }
    return false;
  }
}

/** Text holds bytes, so only ASCII letters have a case. */
export function lowerCase(text: string): string {
  return text.replace(/[A-Z]+/g, (upper) => upper.toLowerCase());
}
