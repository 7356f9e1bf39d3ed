import type { BytesReply } from '../../core/backend.ts';
import type { RedstartError } from '../../core/errors.ts';

/** A limiter's answer. */
export interface Decision {
  allowed: boolean;
  /** How much more can be taken now: the least that any of the limits has left, and 0 during a ban. */
  remaining: number;
  /** How long until the same cost would be allowed. 0 when it was. */
  retryAfterMs: number;
  /** How long until the key has its whole quota again. */
  resetMs: number;
  banned: boolean;
  /** Only on an answer that came from `onFailure`: what went wrong. */
  error?: RedstartError;
}

/** What a refund must know of a take. */
export interface Receipt<Take> {
  readonly take: Take;
  readonly takenAtMs: number;
  readonly bornAtMs: number;
  refunded: boolean;
}

// The reply to a number of equal calls, as little-endian doubles. The first says how many were allowed, and the
// last two are there only if some were not.
const ALLOWED = 0;
const REMAINING = 8;
const EMPTY_AFTER = 16;
const TAKEN_AT = 24;
const BORN_AT = 32;
const FITS_AFTER = 40;
const BANNED_FOR = 48;

function refusal(bytes: Buffer): Decision {
  const bannedForMs = bytes.readDoubleLE(BANNED_FOR);
  return {
    allowed: false,
    remaining: bannedForMs > 0 ? 0 : Math.max(0, bytes.readDoubleLE(REMAINING)),
    retryAfterMs: Math.max(bannedForMs, bytes.readDoubleLE(FITS_AFTER)),
    resetMs: Math.max(bannedForMs, bytes.readDoubleLE(EMPTY_AFTER)),
    banned: bannedForMs > 0,
  };
}

function permission(bytes: Buffer, takenSince: number): Decision {
  const remaining = bytes.readDoubleLE(REMAINING) + takenSince;
  return {
    allowed: true,
    remaining,
    retryAfterMs: 0,
    resetMs: bytes.readDoubleLE(EMPTY_AFTER),
    banned: false,
  };
}

export function readPeek(reply: BytesReply): Decision {
  const bytes = reply as Buffer;
  return bytes.readDoubleLE(ALLOWED) > 0 ? permission(bytes, 0) : refusal(bytes);
}

/** An allowed decision carries a receipt. */
export function readTake(reply: BytesReply, take: { cost: number }, place: number): Decision {
  const bytes = reply as Buffer;
  const laterTakes = bytes.readDoubleLE(ALLOWED) - place - 1;
  if (laterTakes < 0) return refusal(bytes);
  const decision = permission(bytes, laterTakes * take.cost);
  const takenAtMs = bytes.readDoubleLE(TAKEN_AT);
  new Stamp(decision, { take, takenAtMs, bornAtMs: bytes.readDoubleLE(BORN_AT), refunded: false });
  return decision;
}

class Existing {
  constructor(target: object) {
    return target;
  }
}

/**
 * Puts a private field on an existing object. A decision stays a plain object to compare, log or serialise,
 * at a fraction of what a WeakMap entry costs.
 */
class Stamp extends Existing {
  readonly #receipt: Receipt<unknown>;

  constructor(decision: Decision, receipt: Receipt<unknown>) {
    super(decision);
    this.#receipt = receipt;
  }

  static read(decision: object): Receipt<unknown> | undefined {
    return #receipt in decision ? decision.#receipt : undefined;
  }
}

export function receiptOf<Take>(decision: Decision): Receipt<Take> | undefined {
  return Stamp.read(decision) as Receipt<Take> | undefined;
}
