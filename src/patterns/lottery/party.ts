// Entries and draws that are made one after another travel as one script call, which reads and writes the raffle once.

import type { BytesReply } from '../../core/backend.ts';
import { RedstartError } from '../../core/errors.ts';
import { shown } from '../../core/options.ts';
import { unpackResult, type Ledger } from './ledger.ts';
import { play, randomWords } from './raffle-scripts.ts';

export const IDS_AT_ONCE = 500;
export const MOST_WINNERS = 10_000;
/** Of each kind. A busy raffle then has two parties, and the server plays one while the other's callers go on. */
const CALLS_AT_ONCE = 128;
/** A party has the deadline of its first call, so one that has had to wait takes no more. */
const OPEN_MS = 20;
const NEW = 0x31;

interface Played {
  /** A byte for each entrant, and then each draw's result. */
  readonly replies: Buffer[];
  readonly isRepeat: boolean | undefined;
}

const AS_PLAYED = {
  reply: (replies: BytesReply, _party: unknown, _place: number, isRepeat?: boolean): Played => ({
    replies: replies as Buffer[],
    isRepeat,
  }),
};

/** A script's input. It takes more calls until the batch that it travels in reads it. */
export class Party {
  readonly book: string;
  readonly rememberMs: number;
  readonly #played: Promise<Played>;
  readonly #entrants = new Set<string>();
  readonly #drawIds = new Set<string>();
  /** For each draw: its count, and how many entrants come before it. */
  readonly #plan: number[] = [];
  #entries = 0;
  #winners = 0;
  readonly #closesAtMs = performance.now() + OPEN_MS;
  #steps: string | undefined;
  #random: Buffer | undefined;

  /** Enters 1 to `IDS_AT_ONCE` ids, and resolves to how many were new. */
  static enter(ledger: Ledger, rememberMs: number, ids: readonly string[]): Promise<number> {
    const open = Party.#open(ledger, rememberMs);
    const fits = open && open.#entries < CALLS_AT_ONCE && open.#entrants.size + ids.length <= IDS_AT_ONCE;
    const party = fits ? open : new Party(ledger, rememberMs);
    party.#entries++;
    const start = party.#entrants.size;
    for (const id of ids) party.#entrants.add(id);
    const end = party.#entrants.size;
    return party.#played.then(({ replies: [answers], isRepeat }) => {
      let entered = 0;
      for (let place = start; place < end; place++) if (answers[place] === NEW) entered++;
      if (!isRepeat || entered === end - start) return entered;
      throw new RedstartError('OUTCOME_UNKNOWN', 'All have entered, but a lost reply said how many were new');
    });
  }

  static draw(
    ledger: Ledger,
    rememberMs: number,
    id: string,
    count: number,
  ): Promise<{ winners: string[]; short: number }> {
    const open = Party.#open(ledger, rememberMs);
    const fits =
      open &&
      open.#drawIds.size < CALLS_AT_ONCE &&
      open.#winners + count <= MOST_WINNERS &&
      !open.#drawIds.has(id);
    const party = fits ? open : new Party(ledger, rememberMs);
    const place = party.#drawIds.add(id).size;
    party.#plan.push(count, party.#entrants.size);
    party.#winners += count;
    return party.#played.then(({ replies }) => {
      const { number, texts } = unpackResult(replies[place]);
      if (number === count) return { winners: texts, short: count - texts.length };
      const message = `The draw ${shown(id)} was made with a count of ${number}, not ${count}`;
      throw new RedstartError('CONFLICT', message);
    });
  }

  static #open(ledger: Ledger, rememberMs: number): Party | undefined {
    const latest = ledger.latestInput;
    if (!(latest instanceof Party) || latest.#steps || latest.rememberMs !== rememberMs) return undefined;
    return performance.now() < latest.#closesAtMs ? latest : undefined;
  }

  private constructor(ledger: Ledger, rememberMs: number) {
    this.book = ledger.book;
    this.rememberMs = rememberMs;
    this.#played = ledger.run(play, this, AS_PLAYED);
  }

  get steps(): string {
    return (this.#steps ??= JSON.stringify([[...this.#entrants], [...this.#drawIds], this.#plan]));
  }

  get random(): Buffer {
    return (this.#random ??= randomWords(this.#winners));
  }
}
