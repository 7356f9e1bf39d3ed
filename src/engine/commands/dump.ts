import type { Family } from './command.ts';

export const dump: Family = { group: 'generic', category: 'keyspace', commands: [] };
