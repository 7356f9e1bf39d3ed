import type { Family } from '../harness/family.ts';
import { hashes } from './hashes.ts';
import { keyspace } from './keys.ts';
import { lists } from './lists.ts';
import { sets } from './sets.ts';
import { sortedSets } from './sorted-sets.ts';
import { strings } from './strings.ts';

/** The commands of the five basic types and of keys, to be mixed in one sequence. */
export const everyBasicCommand: Family = {
  ...strings,
  ...hashes,
  ...lists,
  ...sets,
  ...sortedSets,
  ...keyspace,
  SET: strings.SET,
};
