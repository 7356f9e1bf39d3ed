import type { Family } from './command.ts';

export const diagnostics: Family = { group: 'server', commands: [] };
