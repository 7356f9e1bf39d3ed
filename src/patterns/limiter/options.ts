import { invalidArgument } from '../../core/errors.ts';
import { checkOptions, durationMs, oneOf, wholeNumber, type Duration } from '../../core/options.ts';

const ALGORITHMS = ['sliding', 'fixed', 'bucket'] as const;
const FAILURE_POLICIES = ['throw', 'allow', 'deny'] as const;

export type AlgorithmName = (typeof ALGORITHMS)[number];

/** So much cost in so much time. */
export interface Limit {
  limit: number;
  per: Duration;
  /** For `bucket`: how much can be taken at once. Default `limit`. */
  burst?: number;
}

/** One limit, or several `limits` that must all have room. */
export type LimiterOptions = (Limit | { limits: readonly Limit[] }) & {
  /** Default `'sliding'`, which never admits more than `limit` in any span of `per`. */
  algorithm?: AlgorithmName;
  /** After a refusal, refuse the key for this long. */
  ban?: Duration;
  /** What `take`, `peek` and `wait` answer when the server cannot. Default `'throw'`. */
  onFailure?: (typeof FAILURE_POLICIES)[number];
};

/** The options, checked and filled in, as the registry records them. */
export interface Rules {
  algorithm: AlgorithmName;
  /** The shortest period first. */
  limits: { limit: number; perMs: number; burst: number }[];
  /** 0 for no ban. */
  banMs: number;
  onFailure: (typeof FAILURE_POLICIES)[number];
}

const LIMIT_NAMES = ['limit', 'per', 'burst'];
const OPTION_NAMES = [...LIMIT_NAMES, 'limits', 'algorithm', 'ban', 'onFailure'];
/** A sliding window stores a cost in six bytes. */
const LARGEST_LIMIT = 1e14;
const MOST_LIMITS = 8;
const LONGEST_REFILL_MS = 100 * 365.25 * 86_400_000;

export function readRules(options: LimiterOptions): Rules {
  checkOptions('limiter()', options, OPTION_NAMES);
  const algorithm = oneOf('algorithm', options.algorithm ?? 'sliding', ALGORITHMS);
  return {
    algorithm,
    limits: readLimits(options, algorithm),
    banMs: options.ban === undefined ? 0 : durationMs('ban', options.ban),
    onFailure: oneOf('onFailure', options.onFailure ?? 'throw', FAILURE_POLICIES),
  };
}

function readLimits(
  options: Partial<Limit & { limits: readonly Limit[] }>,
  algorithm: AlgorithmName,
): Rules['limits'] {
  const { limits, limit, per, burst } = options;
  if (limits === undefined) return [readLimit('', options, algorithm)];
  if ((limit ?? per ?? burst) !== undefined) {
    throw invalidArgument('limits takes the place of limit, per and burst: give one or the other');
  }
  if (!Array.isArray(limits) || limits.length < 1 || limits.length > MOST_LIMITS) {
    throw invalidArgument(`limits must be an array of 1 to ${MOST_LIMITS} limits`);
  }
  return Array.from(limits, (each: Limit, index) => {
    checkOptions(`limits[${index}]`, each, LIMIT_NAMES);
    return readLimit(`limits[${index}].`, each, algorithm);
  }).sort((one, other) => one.perMs - other.perMs);
}

function readLimit(path: string, given: Partial<Limit>, algorithm: AlgorithmName): Rules['limits'][number] {
  const limit = wholeNumber(`${path}limit`, given.limit, LARGEST_LIMIT);
  const perMs = durationMs(`${path}per`, given.per);
  if (given.burst === undefined) return { limit, perMs, burst: limit };
  if (algorithm !== 'bucket') throw invalidArgument(`${path}burst needs algorithm: 'bucket'`);
  const burst = wholeNumber(`${path}burst`, given.burst, LARGEST_LIMIT);
  if ((burst / limit) * perMs > LONGEST_REFILL_MS) {
    throw invalidArgument(`${path}burst would take more than 100 years to refill`);
  }
  return { limit, perMs, burst };
}
