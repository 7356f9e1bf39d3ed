/** A key or a library that did not arrive as it is in the source. */
export interface Problem {
  /** `failed`: it cannot be carried. `exists`: the target has another by that name. `differs`: the comparison found it. */
  readonly kind: 'failed' | 'exists' | 'differs';
  readonly subject: 'key' | 'library';
  /** The source's database, for a key. */
  readonly database?: number;
  /** As `redis-cli` would take it between double quotes. */
  readonly name: string;
  readonly cause: string;
}

export interface Counts {
  copied: number;
  /** The target had the same already. */
  present: number;
  expired: number;
  exists: number;
  failed: number;
}

/**
 * `complete`: the target has all that the source has. `source-changed`: nothing failed, but the source was
 * written to meanwhile. `incomplete`: something was not copied, or differs. `stopped`: the copy did not finish.
 */
export type Result = 'complete' | 'source-changed' | 'incomplete' | 'stopped';

export interface Report {
  result: Result;
  from: string;
  to: string;
  readonly keys: Counts;
  readonly libraries: Counts;
  /** Undefined until it has been made. It leaves out what was not copied. */
  comparison: { same: number; differing: number; sourceChanged: boolean } | undefined;
  /** What was added to each deadline, because the two clocks disagree. */
  clockShiftMs: number;
}

export interface CopyObserver {
  /** The total is what the source said at the start. */
  onPhase(phase: 'Copying' | 'Comparing', totalKeys: number): void;
  onProgress(keys: number): void;
  onProblem(problem: Problem): void;
  onWarning(message: string): void;
}

export function emptyReport(): Report {
  const counts = (): Counts => ({ copied: 0, present: 0, expired: 0, exists: 0, failed: 0 });
  return {
    result: 'stopped',
    from: '',
    to: '',
    keys: counts(),
    libraries: counts(),
    comparison: undefined,
    clockShiftMs: 0,
  };
}

/** Escapes all but printable ASCII, so that any name can be told from any other and none can drive a terminal. */
export function shownName(name: Buffer): string {
  return name
    .toString('latin1')
    .replace(/["\\]/g, '\\$&')
    .replace(/[^ -~]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, '0')}`);
}
