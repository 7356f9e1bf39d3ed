import { Slice } from '../../bytes/slice.ts';
import type { Reply } from '../../resp/reply.ts';

/** Strings are text, numbers are integers, an object is a map, and a function writes its own reply. */
export type Structured =
  | string
  | number
  | bigint
  | null
  | Slice
  | readonly Structured[]
  | Fields
  | ((reply: Reply) => void);

export interface Fields {
  readonly [name: string]: Structured;
}

/** For the descriptive replies that are too rare for speed to matter, such as HELLO's. */
export function replyWith(reply: Reply, value: Structured): void {
  if (value === null) reply.null();
  else if (typeof value === 'string') reply.text(value);
  else if (typeof value === 'function') value(reply);
  else if (typeof value !== 'object') reply.integer(value);
  else if (value instanceof Slice) reply.bulk(value);
  else if (Array.isArray(value)) {
    reply.array(value.length);
    for (const item of value as readonly Structured[]) replyWith(reply, item);
  } else {
    const entries = Object.entries(value as Fields);
    reply.map(entries.length);
    for (const [name, field] of entries) {
      reply.text(name);
      replyWith(reply, field);
    }
  }
}

/** A set of simple strings, as flags are shown. */
export function statusSet(words: readonly string[]): Structured {
  return (reply) => {
    reply.set(words.length);
    for (const word of words) reply.status(word);
  };
}

/** A set of bulk strings. */
export function textSet(words: readonly string[]): Structured {
  return (reply) => {
    reply.set(words.length);
    for (const word of words) reply.text(word);
  };
}
