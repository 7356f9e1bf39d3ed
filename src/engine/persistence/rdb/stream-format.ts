/**
 * A stream in RDB. The numbers in brackets are the layouts that added a part.
 *
 *   | nodes | length | last id | first id, highest deleted id, entries added (2) | groups | producers (4) |
 *   node:      | base id | listpack |
 *   listpack:  | live count | deleted count | name count | names | 0 | entry | … |
 *   entry:     | flags | ms - base | sequence - base | values, or a count and pairs | number of those elements |
 *   group:     | name | last id | entries read (2) | deliveries | consumers | released ids (5) |
 *   delivery:  | id | time | count |
 *   consumer:  | name | time seen | time active (3) | ids |
 */
import { Type } from './format.ts';

export const STREAM_LAYOUTS: Partial<Record<number, number>> = {
  [Type.stream1]: 1,
  [Type.stream2]: 2,
  [Type.stream3]: 3,
  [Type.stream4]: 4,
  [Type.stream5]: 5,
};

export const EntryFlag = { deleted: 1, sharesNames: 2 } as const;

/** An id as two big-endian halves. */
export const RAW_ID_SIZE = 16;
/** The flags and the two parts of the id. */
export const ENTRY_HEAD_ELEMENTS = 3;
