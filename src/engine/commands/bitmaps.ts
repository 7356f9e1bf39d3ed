import type { Family } from './command.ts';

export const bitmaps: Family = { group: 'bitmap', category: 'bitmap', commands: [] };
