/** Deadlines that give the same outcome whenever a command runs: long past or far ahead. */
import { CLOCK_SLACK_MS, FAR_FUTURE_MS } from '../harness/checks.ts';
import type { Draw } from '../harness/draw.ts';

export interface TimeUnit {
  unitMs: 1 | 1000;
  absolute: boolean;
}

export const TIME_UNITS: Record<string, TimeUnit> = {
  EX: { unitMs: 1000, absolute: false },
  PX: { unitMs: 1, absolute: false },
  EXAT: { unitMs: 1000, absolute: true },
  PXAT: { unitMs: 1, absolute: true },
};

export function drawDeadline(draw: Draw, { unitMs, absolute }: TimeUnit): string {
  if (draw.chance(0.03)) return draw.pick(['9223372036854775', '9223372036854776', '-9223372036854776']);
  if (draw.chance(0.25)) return draw.integer(-2, 2);
  const momentMs = absolute ? FAR_FUTURE_MS + draw.between(0, 8) * 250 : draw.between(1, 1e5) * 1e6;
  return String(Math.floor(momentMs / unitMs));
}

/** Whether a key given this time might or might not be there a moment later. */
export function endsSoon(time: string | undefined, { unitMs, absolute }: TimeUnit): boolean {
  const leftMs = Number(time) * unitMs - (absolute ? Date.now() : 0);
  return leftMs > (absolute ? -CLOCK_SLACK_MS : 0) && leftMs < CLOCK_SLACK_MS * 5;
}
