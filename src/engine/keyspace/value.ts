import type { Entry } from './entry.ts';

/** A typed handle on a key's value, for the length of one command. */
export interface Value {
  readonly entry: Entry;
  /** Whether it is a collection that has lost its last item, and so must cease to exist. */
  isSpent(): boolean;
  /** What OBJECT ENCODING calls it. */
  encodingName(): string;
}

/** The class of such a handle. */
export interface ValueType<Handle extends Value> {
  /** An index into TYPE_NAMES. */
  readonly code: number;
  /** How many zero bytes make an empty value. */
  readonly emptyLength: number;
  new (entry: Entry): Handle;
}
