import { INT64_MAX, type Int64 } from '../bytes/integer.ts';
import {
  hasPassed,
  type Batch,
  type Library,
  type Likeness,
  type Outcome,
  type Source,
  type Target,
} from './ends.ts';
import { KeyIndex } from './key-index.ts';
import { shownName, type CopyObserver, type Counts, type Problem, type Report } from './report.ts';
import { Tally } from './tally.ts';

/** Clocks that are closer than this count as the same, and deadlines are copied exactly. */
const LEAST_SKEW_MS = 1000;
const BATCHES_UNDER_WAY = 3;

const DIFFERENCES: Record<Exclude<Likeness, 'same'>, string> = {
  missing: 'the target does not have it',
  'other content': 'the target has other content',
  'other TTL': 'the target has another TTL',
  unreadable: 'the target stores it differently, in a format that Redstart cannot compare',
};

export interface Plan {
  readonly source: Source;
  readonly target: Target;
  /** The target's database for each of the source's. */
  readonly routes: ReadonlyMap<number, number>;
  readonly libraries: readonly Library[];
  readonly totalKeys: number;
  /** Whether the source has by now a database or a library that the plan lacks. */
  isOutdated(): Promise<boolean>;
}

type Subject = Pick<Problem, 'subject' | 'database' | 'name'>;

/** Two passes over the source: one writes, and one compares. */
export class Transfer {
  private readonly plan: Plan;
  private readonly report: Report;
  private readonly observer: CopyObserver;
  private readonly signal: AbortSignal;
  /** What has been reported as not copied, which the comparison need not name again. */
  private readonly leftKeys = new KeyIndex();
  private readonly arrivedLibraries: Library[] = [];
  private readonly toleranceMs: number;

  constructor(plan: Plan, report: Report, observer: CopyObserver, signal: AbortSignal) {
    this.plan = plan;
    this.report = report;
    this.observer = observer;
    this.signal = signal;
    const skewMs = plan.target.clockAheadMs - plan.source.clockAheadMs;
    report.clockShiftMs = Math.abs(skewMs) < LEAST_SKEW_MS ? 0 : skewMs;
    // An earlier run measured a slightly different skew.
    this.toleranceMs = report.clockShiftMs === 0 ? 0 : LEAST_SKEW_MS;
  }

  async run(): Promise<void> {
    const { plan, report } = this;
    const sourceNowMs = (): number => Date.now() + plan.source.clockAheadMs;
    const startedAtMs = sourceNowMs();
    const [written, compared] = [new Tally(startedAtMs), new Tally(startedAtMs)];
    const comparison = { same: 0, differing: 0, sourceChanged: false };
    try {
      for (const library of plan.libraries) await this.writeLibrary(library);
      await this.pass('Copying', written, (batch) => this.write(batch));
      await plan.target.finish(this.signal);
      await this.pass('Comparing', compared, (batch) => this.compare(batch, comparison));
    } finally {
      this.leftKeys.close();
    }
    for (const library of this.arrivedLibraries) {
      if (await plan.target.hasLibrary(library)) continue;
      comparison.differing++;
      this.observer.onProblem({
        kind: 'differs',
        ...libraryNamed(library),
        cause: DIFFERENCES['other content'],
      });
    }
    const passesDiffer =
      written.keysDifferIn(compared, sourceNowMs()) ||
      (comparison.differing > 0 && written.payloadsDifferIn(compared, sourceNowMs()));
    comparison.sourceChanged = plan.source.isLive
      ? passesDiffer || (await plan.isOutdated())
      : await plan.source.isOutdated();
    report.comparison = comparison;
    if ([report.keys, report.libraries].some(({ exists, failed }) => exists + failed > 0))
      report.result = 'incomplete';
    else if (comparison.sourceChanged) report.result = 'source-changed';
    else report.result = comparison.differing > 0 ? 'incomplete' : 'complete';
  }

  /** The source is read while the target works on the batches before. */
  private async pass(
    phase: 'Copying' | 'Comparing',
    tally: Tally,
    handle: (batch: Batch) => Promise<void>,
  ): Promise<void> {
    const { source, routes, totalKeys } = this.plan;
    const underWay: Promise<void>[] = [];
    this.observer.onPhase(phase, totalKeys);
    try {
      for await (const batch of source.batches([...routes.keys()])) {
        this.signal.throwIfAborted();
        tally.add(batch);
        const handled = handle(batch).then(() => this.observer.onProgress(batch.items.length));
        // It is awaited in its turn.
        handled.catch(() => {});
        if (underWay.push(handled) === BATCHES_UNDER_WAY) await underWay.shift();
      }
      await Promise.all(underWay);
    } finally {
      await Promise.allSettled(underWay);
    }
  }

  private async writeLibrary(library: Library): Promise<void> {
    const outcome = await this.plan.target.writeLibrary(library);
    const problem = count(this.report.libraries, outcome, DIFFERENCES['other content']);
    if (problem) this.observer.onProblem({ ...problem, ...libraryNamed(library) });
    else this.arrivedLibraries.push(library);
  }

  private async write(batch: Batch): Promise<void> {
    const { target } = this.plan;
    const { database, items } = this.forTarget(batch);
    const outcomes = await target.write({ database, items });
    const existing = items.filter((_, index) => outcomes[index] === 'exists');
    const likenesses = await target.compare({ database, items: existing }, this.toleranceMs);
    items.forEach(({ key, deadline }, index) => {
      let outcome = outcomes[index];
      const likeness = outcome === 'exists' ? likenesses.shift()! : 'same';
      if (outcome === 'exists' && likeness === 'same') outcome = 'present';
      if (likeness === 'missing' && hasPassed(deadline, target)) outcome = 'expired';
      const problem = count(this.report.keys, outcome, likeness === 'same' ? '' : DIFFERENCES[likeness]);
      if (!problem) return;
      this.leftKeys.set(batch.database, key);
      this.observer.onProblem({ ...problem, subject: 'key', database: batch.database, name: shownName(key) });
    });
  }

  private async compare(batch: Batch, comparison: { same: number; differing: number }): Promise<void> {
    const { source, target } = this.plan;
    const { exists, failed } = this.report.keys;
    const { database } = batch;
    const items = batch.items.filter(({ key }) => exists + failed === 0 || !this.leftKeys.get(database, key));
    const expected = this.forTarget({ database, items });
    for (const [index, likeness] of (await target.compare(expected, this.toleranceMs)).entries()) {
      const { key, deadline } = items[index];
      if (likeness === 'same') comparison.same++;
      else if (!hasPassed(deadline, source) && !hasPassed(expected.items[index].deadline, target)) {
        comparison.differing++;
        this.observer.onProblem({
          kind: 'differs',
          subject: 'key',
          database,
          name: shownName(key),
          cause: DIFFERENCES[likeness],
        });
      }
    }
  }

  private forTarget({ database, items }: Batch): Batch {
    const shiftMs = this.report.clockShiftMs;
    return {
      database: this.plan.routes.get(database)!,
      items:
        shiftMs === 0 ? items : items.map((item) => ({ ...item, deadline: shifted(item.deadline, shiftMs) })),
    };
  }
}

/** Returns what there is to report of it. */
function count(
  counts: Counts,
  outcome: Outcome,
  difference: string,
): Pick<Problem, 'kind' | 'cause'> | undefined {
  if (typeof outcome === 'object') {
    counts.failed++;
    return { kind: 'failed', cause: outcome.cause };
  }
  counts[outcome]++;
  return outcome === 'exists' ? { kind: 'exists', cause: difference } : undefined;
}

function libraryNamed({ name }: Library): Subject {
  return { subject: 'library', name: shownName(Buffer.from(name)) };
}

function shifted(deadline: Int64 | undefined, shiftMs: number): Int64 | undefined {
  if (deadline === undefined) return undefined;
  const moved = BigInt(deadline) + BigInt(shiftMs);
  if (moved <= Number.MAX_SAFE_INTEGER) return Number(moved);
  return moved < INT64_MAX ? moved : INT64_MAX;
}
