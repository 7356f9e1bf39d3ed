import type { Family } from './command.ts';

export const acl: Family = { group: 'server', commands: [] };
