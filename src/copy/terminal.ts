// What a person sees. Progress and problems go to standard error, and the summary to standard output.

import { MultiBar, Presets, type SingleBar } from 'cli-progress';
import type { CopyObserver, Counts, Problem, Report } from './report.ts';

const LINE_INTERVAL_MS = 5000;
/** What cannot be carried is always named. Of the other kinds there can be one for every key. */
const MOST_LINES = 100;

const number = (value: number): string => value.toLocaleString('en-US');
const counted = (value: number, one: string, many: string): string =>
  `${number(value)} ${value === 1 ? one : many}`;

export class Terminal implements CopyObserver {
  private readonly named = { failed: 0, exists: 0, differs: 0 };
  private bars: MultiBar | undefined = undefined;
  private bar: SingleBar | undefined = undefined;
  private phase = '';
  private totalKeys = 0;
  private doneKeys = 0;
  private shownAtMs = 0;

  onPhase(phase: string, totalKeys: number): void {
    this.phase = phase;
    this.totalKeys = totalKeys;
    this.doneKeys = 0;
    this.shownAtMs = performance.now();
    if (!process.stderr.isTTY) return console.error(`${phase} ${counted(totalKeys, 'key', 'keys')}`);
    const format = '{phase} {bar} {percentage}% | {value}/{total} keys | {eta_formatted} left';
    this.bars ??= new MultiBar(
      { format, barsize: 30, linewrap: true, etaBuffer: 200 },
      Presets.shades_classic,
    );
    this.bar = this.bars.create(totalKeys, 0, { phase: phase.padEnd('Comparing'.length) });
  }

  onProgress(keys: number): void {
    this.doneKeys += keys;
    this.totalKeys = Math.max(this.totalKeys, this.doneKeys);
    this.bar?.setTotal(this.totalKeys);
    this.bar?.update(this.doneKeys);
    if (this.bar || performance.now() < this.shownAtMs + LINE_INTERVAL_MS) return;
    this.shownAtMs = performance.now();
    console.error(`${this.phase}: ${number(this.doneKeys)} of ${number(this.totalKeys)}`);
  }

  onProblem({ kind, subject, database, name, cause }: Problem): void {
    const heading = { failed: 'Cannot copy', exists: 'Not overwritten:', differs: 'Differs:' }[kind];
    const where = database ? ` in database ${database}` : '';
    const lines = ++this.named[kind];
    if (kind === 'failed' || lines <= MOST_LINES)
      this.onWarning(`${heading} ${subject} "${name}"${where}: ${cause}`);
    else if (lines === MOST_LINES + 1)
      this.onWarning(`${heading} more keys, which are counted and not named`);
  }

  onWarning(message: string): void {
    if (this.bars) this.bars.log(`${message}\n`);
    else console.error(message);
  }

  stop(): void {
    this.bars?.update();
    this.bars?.stop();
  }
}

export function summaryOf({ result, from, to, keys, libraries, comparison, clockShiftMs }: Report): string {
  const total = (kind: keyof Counts): number => keys[kind] + libraries[kind];
  const withLibraries =
    libraries.copied > 0 ? ` and ${counted(libraries.copied, 'library', 'libraries')}` : '';
  const lines = [`Copied ${counted(keys.copied, 'key', 'keys')}${withLibraries} from ${from} to ${to}.`];
  const add = (count: number, text: string): void => {
    if (count > 0) lines.push(`  ${text}: ${number(count)}`);
  };
  add(total('present'), 'Already there');
  add(total('expired'), 'Expired');
  add(total('exists'), 'Not overwritten (--replace would)');
  add(total('failed'), 'Could not be copied');
  if (clockShiftMs !== 0) {
    const skew = `${number(Math.round(Math.abs(clockShiftMs) / 1000))} s ${clockShiftMs > 0 ? 'ahead' : 'behind'}`;
    lines.push(`The target's clock is ${skew}. Each key keeps the time that it had left.`);
  }
  if (comparison) {
    lines.push(
      `Compared content and TTLs: ${number(comparison.same)} the same, ${number(comparison.differing)} different.`,
    );
  }
  if (comparison?.sourceChanged) {
    lines.push(
      'The source changed during the copy, so the target may lack those changes. Stop its writers and copy again.',
    );
  } else if (result === 'incomplete') lines.push('The copy is incomplete.');
  return lines.join('\n');
}
