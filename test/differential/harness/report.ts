/** Shrinks a failing sequence and puts it into words. */
import type { Command, Step } from './family.ts';

export interface Difference {
  what: string;
  ours: string;
  theirs: string;
}

const SHRINK_BUDGET_MS = 8000;
const SHOWN_BYTES = 240;
const SHOWN_ARGUMENTS = 40;

export function differ(what: string, ours: string, theirs: string): Difference | undefined {
  return ours === theirs ? undefined : { what, ours, theirs };
}

/** As redis-cli reads it, unless it is long. */
export function quote(bytes: string): string {
  const shown = bytes.slice(0, SHOWN_BYTES);
  if (/^[!#-&(-[\]-~]+$/.test(bytes) && shown === bytes) return bytes;
  const escaped = shown.replaceAll(/[^ !#-[\]-~]/g, (byte) =>
    '\r\n"\\'.includes(byte)
      ? JSON.stringify(byte).slice(1, -1)
      : `\\x${byte.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
  return shown === bytes ? `"${escaped}"` : `"${escaped.slice(0, SHOWN_BYTES)}"…(${bytes.length} bytes)`;
}

export function showCommand(command: Command): string {
  const shown = command.slice(0, SHOWN_ARGUMENTS).map(quote).join(' ');
  return command.length > SHOWN_ARGUMENTS ? `${shown} …(${command.length} words)` : shown;
}

export function showDifference({ what, ours, theirs }: Difference): string {
  let common = 0;
  while (common < ours.length && ours[common] === theirs[common]) common++;
  const from = common > SHOWN_BYTES / 2 ? common - 60 : 0;
  return [
    `The servers differ in ${what}${from > 0 ? `, shown from byte ${from}` : ''}:`,
    `  ours:  ${quote(ours.slice(from))}`,
    `  Redis: ${quote(theirs.slice(from))}`,
  ].join('\n');
}

/** Takes out ever smaller runs of `items` for as long as the rest still fails. */
async function reduce<T>(
  items: T[],
  smallest: number,
  fails: (items: T[]) => Promise<boolean>,
): Promise<T[]> {
  for (let run = 2 ** Math.floor(Math.log2(items.length || 1)); run >= smallest; run /= 2) {
    for (let start = items.length - run; start >= 0; start -= run) {
      const rest = items.toSpliced(start, run);
      if (await fails(rest)) items = rest;
    }
  }
  return items;
}

/** The fewest steps, with the fewest arguments, that still differ. */
export async function shrink<S extends Step>(
  steps: S[],
  difference: Difference,
  compare: (steps: S[]) => Promise<Difference | undefined>,
): Promise<{ steps: S[]; difference: Difference }> {
  const deadlineMs = Date.now() + SHRINK_BUDGET_MS;
  const fails = async (candidate: S[]) => {
    if (Date.now() > deadlineMs) return false;
    if (candidate.some((step, index) => step.unfit?.(step.command, candidate.slice(0, index)))) return false;
    const found = await compare(candidate);
    difference = found ?? difference;
    return found !== undefined;
  };
  steps = await reduce(steps, 1, fails);
  for (const [index, step] of steps.entries()) {
    if (step.command.length < 8) continue;
    const withTail = (tail: string[]) =>
      steps.with(index, { ...step, command: [...step.command.slice(0, 2), ...tail] });
    steps = withTail(await reduce(step.command.slice(2), 2, (tail) => fails(withTail(tail))));
  }
  return { steps: await reduce(steps, 1, fails), difference };
}

export function showConfig(config: Record<string, string>): string[] {
  return Object.keys(config).length > 0
    ? [showCommand(['CONFIG', 'SET', ...Object.entries(config).flat()])]
    : [];
}
