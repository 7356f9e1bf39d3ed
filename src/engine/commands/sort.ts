import type { Family } from './command.ts';

export const sort: Family = { group: 'generic', commands: [] };
