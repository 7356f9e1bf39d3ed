// Measures Redstart beside its peers: both are warmed, they take turns, and each figure is a median.
// BENCH_ROUNDS and BENCH_ROUND_MS make a run longer.

export const ROUNDS = Math.max(5, Number(process.env.BENCH_ROUNDS ?? 5));
export const ROUND_MS = Number(process.env.BENCH_ROUND_MS ?? 400);

/** Runs one round and gives its figure. It throws if the results were wrong. */
export type Round = () => number | Promise<number>;

export interface Row {
  job: string;
  /** Default `/s`. */
  unit?: string;
  /** For times and sizes. The ratio is then the peer's figure over ours, so above 1 is always better. */
  lowerIsBetter?: boolean;
  /** The least ratio that will do. */
  target?: number;
}

/** How many of a round's calls are timed, since timing each would show in the fastest rows. */
const TIMED_CALLS = 2000;
const MOST_WARMING_ROUNDS = 10;
const WARMING_GAIN = 1.1;

/** What is gathered over one contender's rounds. */
class Contender {
  readonly figures: number[] = [];
  readonly p99sMs: number[] = [];
  /** Of the round under way. */
  readonly latenciesMs: number[] = [];
  callsInLastRound = 0;
}

let current = new Contender();
let wantedText = '';
let pendingHeading: string | undefined;

export function selectRows(text: string): void {
  wantedText = text;
}

/** Whether the command line asks for this row, for a suite that wants to skip its set-up. */
export function isSelected(job: string): boolean {
  return job.includes(wantedText);
}

/** These, if the command line picks rows by a text. A run of everything leaves them out, to save time. */
export function onRequest<Item>(...items: Item[]): Item[] {
  return wantedText === '' ? [] : items;
}

export function heading(title: string): void {
  pendingHeading = title;
}

/** Prints a row with our figure beside that of the best of `peers`. */
export async function compare(row: Row & { ours: Round; peers: Record<string, Round> }): Promise<void> {
  if (!isSelected(row.job)) return;
  const rounds = [row.ours, ...Object.values(row.peers)];
  const contenders = rounds.map(() => new Contender());
  for (const [index, round] of rounds.entries()) {
    current = contenders[index];
    await warm(round, row);
    current.latenciesMs.length = 0;
  }
  for (let turn = 0; turn < ROUNDS; turn++) {
    for (let step = 0; step < rounds.length; step++) {
      const index = (turn + step) % rounds.length;
      current = contenders[index];
      current.figures.push(await rounds[index]());
      const sorted = current.latenciesMs.splice(0).sort((one, other) => one - other);
      if (sorted.length > 0) current.p99sMs.push(sorted[Math.ceil(sorted.length * 0.99) - 1]);
    }
  }
  current = new Contender();
  const [ours, ...theirs] = contenders.map(({ figures }) => median(figures));
  const peer = row.lowerIsBetter ? Math.min(...theirs) : Math.max(...theirs);
  const best = theirs.indexOf(peer);
  const p99sMs = [0, best + 1].map((index) => median(contenders[index].p99sMs));
  report({ ...row, ours, peer, peerName: Object.keys(row.peers)[best], p99sMs });
}

/** V8 can take a second to compile a new path, so rounds go on until two in a row are not clearly the best yet. */
async function warm(round: Round, { lowerIsBetter }: Row): Promise<void> {
  let best = await round();
  for (let count = 1, flat = 0; count < MOST_WARMING_ROUNDS && flat < 2 && !lowerIsBetter; count++) {
    const rate = await round();
    flat = rate < best * WARMING_GAIN ? flat + 1 : 0;
    best = Math.max(best, rate);
  }
}

/** For a round that times its own calls. The row shows the median of its rounds' 99th percentiles. */
export function noteLatency(ms: number): void {
  current.latenciesMs.push(ms);
}

/** Prints a row whose figures were measured some other way. */
export function report(row: Row & { ours: number; peer: number; peerName: string; p99sMs?: number[] }): void {
  const { job, unit = '/s', lowerIsBetter, target, ours, peer, peerName, p99sMs = [NaN, NaN] } = row;
  if (pendingHeading) {
    console.log(
      `\n${pendingHeading}\n${line(['job', 'ours', 'peer', 'ratio', 'our p99', 'its p99', 'target'])}`,
    );
    pendingHeading = undefined;
  }
  const ratio = lowerIsBetter ? peer / ours : ours / peer;
  const verdict = target === undefined ? '' : `${target}x ${ratio >= target ? 'met' : 'MISSED'}`;
  const figures = [figure(ours, unit), figure(peer, unit), `${ratio.toFixed(2)}x`];
  console.log(line([job, ...figures, latency(p99sMs[0]), latency(p99sMs[1]), verdict, peerName]));
}

/** Calls a second, over one round, from `inFlight` callers that each wait for their answer. */
export async function callsPerSecond<Result>(
  inFlight: number,
  call: (index: number) => Promise<Result>,
  check: (result: Result, index: number) => boolean,
): Promise<number> {
  const startMs = performance.now();
  // Odd, so that the timed calls fall on every place in a batch.
  const stride = Math.floor(current.callsInLastRound / TIMED_CALLS) | 1;
  let started = 0;
  let running = true;
  const caller = async (): Promise<void> => {
    while (running) {
      const index = started++;
      const calledAtMs = index % stride === 0 ? performance.now() : 0;
      const result = await call(index);
      if (calledAtMs > 0) noteLatency(performance.now() - calledAtMs);
      if (!check(result, index))
        throw new Error(`Call ${index} gave a wrong result: ${JSON.stringify(result)}`);
      // Reading the clock for every call would show in the fastest rows.
      if (index % 64 === 0 && performance.now() - startMs >= ROUND_MS) running = false;
    }
  };
  await Promise.all(Array.from({ length: inFlight }, caller));
  current.callsInLastRound = started;
  return (started * 1000) / (performance.now() - startMs);
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((one, other) => one - other);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

function figure(value: number, unit: string): string {
  return unit.startsWith('/') ? compact.format(value) + unit : `${Number(value.toPrecision(3))} ${unit}`;
}

function latency(ms: number): string {
  if (Number.isNaN(ms)) return '';
  return ms < 1 ? figure(ms * 1000, 'µs') : figure(ms, 'ms');
}

function line([job, ...cells]: string[]): string {
  const padded = cells.map((cell, index) => (index < 5 ? cell.padStart(9) : cell.padEnd(12)));
  return `  ${[job.padEnd(52), ...padded].join('  ')}`.trimEnd();
}
