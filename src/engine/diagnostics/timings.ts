import type { Args } from '../commands/command.ts';
import type { Command } from '../commands/table.ts';
import type { Config } from '../config/config.ts';
import type { Context } from '../context.ts';
import { shortened, withoutSecrets } from './redaction.ts';

/** Reading the clock twice costs as much as a quick command, so only one such call in this many is timed. */
const SAMPLING_INTERVAL = 64;
/** With a slow log threshold below this, a quick command could well pass it, so every call is timed. */
const EXACT_BELOW_US = 1000;
const MOST_WORDS_LOGGED = 32;
const MOST_BYTES_OF_A_WORD = 128;
const MOST_SPIKES = 160;

type SlowCall = [id: number, atSeconds: number, us: number, words: string[], address: string, name: string];

export interface Spikes {
  /** The worst of each second that had one, oldest first. */
  readonly recent: [atSeconds: number, ms: number][];
  worstMs: number;
}

function loggedWords(command: Command, args: Args): string[] {
  const count = args.length > MOST_WORDS_LOGGED ? MOST_WORDS_LOGGED - 1 : args.length;
  const words = withoutSecrets(command, args.slice(0, count)).map((word) =>
    shortened(word, MOST_BYTES_OF_A_WORD),
  );
  return count < args.length ? [...words, `... (${args.length - count} more arguments)`] : words;
}

/** The slow log and the latency monitor, which keep the calls that took longer than their thresholds. */
export class Timings {
  /** A quick command is timed when its number of calls has none of these bits. */
  samplingMask = 0;
  /** A call that took less than this is of interest to neither. */
  noteworthyUs = 0;
  /** Oldest first. */
  readonly slowCalls: SlowCall[] = [];
  readonly spikesByEvent = new Map<string, Spikes>();
  private slowUs = 0;
  private spikeUs = 0;
  private nextId = 0;

  constructor(config: Config) {
    const adopt = (): void => {
      const { 'slowlog-log-slower-than': slowUs, 'latency-monitor-threshold': spikeMs } = config.settings;
      this.slowUs = slowUs < 0 ? Infinity : slowUs;
      this.spikeUs = spikeMs * 1000 || Infinity;
      this.noteworthyUs = Math.min(this.slowUs, this.spikeUs);
      this.samplingMask = this.slowUs < EXACT_BELOW_US ? 0 : SAMPLING_INTERVAL - 1;
    };
    config.follow('slowlog-log-slower-than', adopt);
    config.follow('latency-monitor-threshold', adopt);
  }

  note({ client, engine }: Context, command: Command, args: Args, us: number): void {
    const atSeconds = Math.floor(engine.clock.nowMs() / 1000);
    if (us >= this.spikeUs)
      this.noteSpike(command.has('fast') ? 'fast-command' : 'command', atSeconds, Math.floor(us / 1000));
    if (us < this.slowUs || command.has('skip_slowlog')) return;
    const { slowCalls } = this;
    const words = loggedWords(command, args);
    slowCalls.push([this.nextId++, atSeconds, Math.floor(us), words, client.link.address, client.name]);
    while (slowCalls.length > engine.config.settings['slowlog-max-len']) slowCalls.shift();
  }

  private noteSpike(event: string, atSeconds: number, ms: number): void {
    const spikes = this.spikesByEvent.get(event) ?? { recent: [], worstMs: 0 };
    this.spikesByEvent.set(event, spikes);
    spikes.worstMs = Math.max(spikes.worstMs, ms);
    const last = spikes.recent.at(-1);
    if (last?.[0] === atSeconds) last[1] = Math.max(last[1], ms);
    else if (spikes.recent.push([atSeconds, ms]) > MOST_SPIKES) spikes.recent.shift();
  }
}
