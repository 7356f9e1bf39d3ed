import type { Family } from './command.ts';

export const hyperloglog: Family = { group: 'hyperloglog', category: 'hyperloglog', commands: [] };
