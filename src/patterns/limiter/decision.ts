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
  readonly born: number;
  refunded: boolean;
}

// A script's reply: a status byte, then five little-endian doubles.
const ALLOWED = 1;
const BANNED = 2;
const REMAINING = 1;
const RETRY_AFTER = 9;
const RESET = 17;
const TAKEN_AT = 25;
const BORN = 33;

export function readDecision(reply: BytesReply): Decision {
  const bytes = reply as Buffer;
  return {
    allowed: bytes[0] === ALLOWED,
    remaining: bytes.readDoubleLE(REMAINING),
    retryAfterMs: bytes.readDoubleLE(RETRY_AFTER),
    resetMs: bytes.readDoubleLE(RESET),
    banned: bytes[0] === BANNED,
  };
}

/** Like `readDecision`, and an allowed decision carries a receipt. */
export function readTake<Take>(reply: BytesReply, take: Take): Decision {
  const decision = readDecision(reply);
  if (decision.allowed) {
    const bytes = reply as Buffer;
    const receipt = {
      take,
      takenAtMs: bytes.readDoubleLE(TAKEN_AT),
      born: bytes.readDoubleLE(BORN),
      refunded: false,
    };
    new Stamp(decision, receipt);
  }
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
