import type { Family } from './command.ts';

export const streams: Family = { group: 'stream', category: 'stream', commands: [] };
