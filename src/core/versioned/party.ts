import { uniqueToken } from '../token.ts';
import type { Replica } from './replica.ts';

/** Busy writers then make two parties, and the server works on one while the other's callers go on. */
const MOST_CHANGES = 128;
const FULL_CHARACTERS = 256 * 1024;
/** A party has the deadline of its first change, so one that has had to wait takes no more. */
const OPEN_MS = 20;

/** Changes that are made in one step. It takes more until the batch that it travels in reads them. */
export class Party {
  readonly names: string[] = [];
  readonly fields: string[] = [];
  readonly tails: string[] = [];
  readonly startedAtMs = performance.now();
  removes = false;
  #characters = 0;
  #text: string | undefined;

  get text(): string {
    return (this.#text ??= JSON.stringify([this.fields, this.tails]));
  }

  get hasRoom(): boolean {
    const isFull = this.names.length === MOST_CHANGES || this.#characters >= FULL_CHARACTERS;
    return !isFull && !this.#text && performance.now() < this.startedAtMs + OPEN_MS;
  }

  /** Gives its place, from 1. */
  add(name: string, value: string, by: string | undefined, trail?: string): number {
    const author = JSON.stringify(by ?? null);
    this.removes = value === '';
    this.tails.push(this.removes ? author : `${author},${value}${trail ? `,${trail}` : ''}`);
    this.fields.push(JSON.stringify(name));
    this.#characters += value.length;
    return this.names.push(name);
  }
}

/** One try at a party's changes. */
export class WriteInput {
  readonly state: string;
  readonly history: string;
  readonly removed: string;
  readonly writes: string;
  readonly party: Party;
  readonly removes: number;
  readonly token = uniqueToken();
  readonly expected: number;
  readonly seen: number;
  readonly shared: { channel: string; rememberMs: number; isSpoilt: number };

  constructor({ keys, head }: Replica, party: Party, expected: number, shared: WriteInput['shared']) {
    ({ state: this.state, history: this.history, removed: this.removed, writes: this.writes } = keys);
    this.party = party;
    this.removes = Number(party.removes);
    this.expected = expected;
    this.seen = head.version;
    this.shared = shared;
  }

  get changes(): string {
    return this.party.text;
  }
}
