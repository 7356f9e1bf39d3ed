import { RedstartError } from '../../../core/errors.ts';

/** A file that cannot be loaded as it is. */
export class Damage extends RedstartError {
  readonly path: string;
  /** For an AOF: the size to cut it to, so that only whole commands and transactions stay. */
  readonly soundBytes: number | undefined;

  constructor(path: string, cause: string, soundBytes?: number) {
    super('BAD_DATA', `${path}: ${cause}`);
    this.path = path;
    this.soundBytes = soundBytes;
  }
}
