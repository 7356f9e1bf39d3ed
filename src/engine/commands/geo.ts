import type { Family } from './command.ts';

export const geo: Family = { group: 'geo', category: 'geo', commands: [] };
