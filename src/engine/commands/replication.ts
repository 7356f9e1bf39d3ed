import type { Family } from './command.ts';

export const replication: Family = { group: 'server', commands: [] };
