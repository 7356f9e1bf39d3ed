// `npm run soak` sets REDSTART_SOAK. Without it, this is a few seconds on file:, which keeps the command working.

import { expect, it } from 'vitest';
import { judgeLevels } from './levels.ts';
import { SETTINGS } from './settings.ts';
import { runSoak } from './soak.ts';

const [where, minutes] = process.env.REDSTART_SOAK?.split(' ') ?? [];
const DURATION_MS = where ? Number(minutes) * 60_000 : 3000;
/** The first third must outlast the ten minutes for which a config remembers its writes. */
const SHORTEST_JUDGED_MS = 30 * 60_000;

const log = (line: string) =>
  void process.stdout.write(`${new Date().toISOString().slice(11, 19)} ${line}\n`);

it(`keeps every promise on ${where ?? 'file'}`, { timeout: DURATION_MS + 400_000 }, async () => {
  const setting = await SETTINGS[(where ?? 'file') as keyof typeof SETTINGS]();
  const { samples, turns, faults, problems } = await runSoak(setting, DURATION_MS, where ? log : undefined);
  const levels = judgeLevels(samples);
  if (where) for (const table of [turns, faults, levels]) console.table(table);

  expect.soft(problems).toEqual([]);
  expect.soft(Object.keys(turns).filter((title) => turns[title].checked === 0)).toEqual([]);
  expect.soft(samples.at(-1)?.keys).toBeGreaterThan(0);
  expect.soft(samples.at(-1)?.scripts).toBeGreaterThan(0);
  const isJudged = DURATION_MS >= SHORTEST_JUDGED_MS;
  if (where && !isJudged) log('The levels were not judged: that takes 30 minutes.');
  expect(levels.filter(({ isLevel }) => isJudged && !isLevel)).toEqual([]);
});
