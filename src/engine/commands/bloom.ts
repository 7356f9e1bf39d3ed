import type { Family } from './command.ts';

export const bloom: Family = { group: 'bf', commands: [] };
