/** How the GEO commands read and write places and distances. */
import { keyword } from '../../bytes/keyword.ts';
import type { Slice } from '../../bytes/slice.ts';
import { formatFixed, isNegative } from '../../lua/runtime/numbers.ts';
import type { Reply } from '../../resp/reply.ts';
import { failure } from '../errors.ts';
import { isOnMap, type Point } from '../types/geohash.ts';
import type { Args } from './command.ts';
import { portableDouble } from './portable-floats.ts';

const METERS_BY_UNIT = new Map([
  ['m', 1],
  ['km', 1000],
  ['ft', 0.3048],
  ['mi', 1609.34],
]);

function fixed(value: number, decimals: number): string {
  const size = Math.abs(value);
  return (isNegative(value) ? '-' : '') + (size === Infinity ? 'inf' : formatFixed(size, decimals));
}

export function parsePoint(args: Args, index: number): Point {
  const point = { longitude: portableDouble(args, index), latitude: portableDouble(args, index + 1) };
  if (isOnMap(point)) return point;
  throw failure(`invalid longitude,latitude pair ${fixed(point.longitude, 6)},${fixed(point.latitude, 6)}`);
}

export function parseUnitMeters(arg: Slice): number {
  const meters = METERS_BY_UNIT.get(keyword(arg));
  if (meters === undefined) throw failure('unsupported unit provided. please use M, KM, FT, MI');
  return meters;
}

/** A bulk string in either protocol, with four decimals. A half goes to the even side. */
export function replyWithDistance(reply: Reply, distance: number): void {
  const scaled = distance * 10_000;
  let rounded = Math.round(scaled);
  if (rounded - scaled === 0.5) rounded -= rounded % 2;
  const whole = Math.floor(rounded / 10_000);
  reply.text(`${whole}.${String(rounded - whole * 10_000).padStart(4, '0')}`);
}

/** Redis prints 17 decimals here, even in a RESP3 double, where `reply.double` would print the fewest. */
function replyWithDegrees(reply: Reply, degrees: number): void {
  const digits = fixed(degrees, 17);
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  reply.doubleText(digits.slice(0, digits[end - 1] === '.' ? end - 1 : end));
}

export function replyWithPoint(reply: Reply, { longitude, latitude }: Point): void {
  reply.array(2);
  replyWithDegrees(reply, longitude);
  replyWithDegrees(reply, latitude);
}
