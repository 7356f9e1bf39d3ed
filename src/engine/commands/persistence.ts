import type { Family } from './command.ts';

export const persistence: Family = { group: 'server', commands: [] };
