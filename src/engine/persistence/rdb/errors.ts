/** `unsupported` is sound data of a kind that the engine does not have. */
export type RdbFault = 'damaged' | 'truncated' | 'unsupported';

/** Why some RDB bytes cannot be loaded. */
export class RdbError extends Error {
  override readonly name = 'RdbError';
  readonly fault: RdbFault;
  /** For a file: the offset of the record or item that is at fault. */
  readonly offset: number | undefined;
  /** For a file: the key that was being loaded, as text. */
  readonly key: string | undefined;

  constructor(fault: RdbFault, message: string, offset?: number, key?: string) {
    super(message);
    this.fault = fault;
    this.offset = offset;
    this.key = key;
  }
}

export function damaged(cause: string): RdbError {
  return new RdbError('damaged', cause);
}

/** `what` completes "it holds …". */
export function unsupported(what: string): RdbError {
  return new RdbError('unsupported', `it holds ${what}, which Redstart does not support`);
}
