interface Batch {
  readonly promise: Promise<void>;
  resolve(): void;
  reject(cause: Error): void;
}

function newBatch(): Batch {
  let resolve!: Batch['resolve'];
  let reject!: Batch['reject'];
  const promise = new Promise<void>((onKept, onFailed) => {
    resolve = onKept;
    reject = onFailed;
  });
  return { promise, resolve, reject };
}

/** Holds back whatever could show a write, in any way out of the engine, until that write is kept. */
export class Receipts {
  /** While this is true, nothing may leave. It is never true without an AOF. */
  isHolding = false;
  /** Called when what was being held must never leave. */
  onFailure: (() => void) | undefined = undefined;
  /** The ids of the connections that were held until the last fsync, and have had no output since. */
  readonly answered = new Set<number>();
  private open: Batch | undefined = undefined;
  /** Those that wait for the fsync that is under way. */
  private sealed: Batch | undefined = undefined;
  /** Whether that fsync began after the last write, so that it serves whoever asks now. */
  private isSealedLatest = false;

  noteWrite(): void {
    this.isHolding = true;
    this.isSealedLatest = false;
  }

  /** While holding: resolves once every write so far is kept, or rejects with the disk's error. */
  whenKept(): Promise<void> {
    if (this.isSealedLatest) return (this.sealed ??= newBatch()).promise;
    return (this.open ??= newBatch()).promise;
  }

  /** An fsync begins. It also covers those whose own came to nothing. */
  seal(): void {
    if (this.sealed) return;
    this.sealed = this.open;
    this.open = undefined;
    this.isSealedLatest = true;
  }

  releaseSealed(): void {
    this.isSealedLatest = false;
    this.sealed?.resolve();
    this.sealed = undefined;
  }

  release(): void {
    this.releaseSealed();
    this.open?.resolve();
    this.open = undefined;
    this.isHolding = false;
  }

  fail(cause: Error): void {
    this.sealed?.reject(cause);
    this.open?.reject(cause);
    this.release();
    this.onFailure?.();
  }
}
