/**
 * A place as a sorted set's score: the world is a grid of 2^26 by 2^26 cells, and the bits of a cell's column
 * and row alternate, the column's highest first. So each cell of a coarser grid is one range of scores.
 *
 * The order of floating-point operations here decides the last digit of replies.
 */
import { toUnsigned64 } from '../../lua/runtime/numbers.ts';

export interface Point {
  readonly longitude: number;
  readonly latitude: number;
}

export const FINEST_LEVEL = 26;
export const LONGITUDE_LIMIT = 180;
/** Where the Web Mercator map ends. */
export const LATITUDE_LIMIT = 85.05112878;

const ALPHABET = '0123456789bcdefghjkmnpqrstuvwxyz';
const WORD = 2 ** 32;

export function isOnMap({ longitude, latitude }: Point): boolean {
  return Math.abs(longitude) <= LONGITUDE_LIMIT && Math.abs(latitude) <= LATITUDE_LIMIT;
}

/** The column or row of an angle. The limit itself falls one past the last. */
export function cellOf(degrees: number, limit: number, level: number): number {
  return (((degrees + limit) / (limit * 2)) * (1 << level)) | 0;
}

/** The angle at which a column or row starts. */
export function edgeOf(cell: number, limit: number, level: number): number {
  return -limit + (cell / (1 << level)) * (limit * 2);
}

/** Moves 16 bits to the even places of 32. */
function spread(half: number): number {
  let bits = (half | (half << 8)) & 0x00ff00ff;
  bits = (bits | (bits << 4)) & 0x0f0f0f0f;
  bits = (bits | (bits << 2)) & 0x33333333;
  return (bits | (bits << 1)) & 0x55555555;
}

function gather(word: number): number {
  let bits = word & 0x55555555;
  bits = (bits | (bits >>> 1)) & 0x33333333;
  bits = (bits | (bits >>> 2)) & 0x0f0f0f0f;
  bits = (bits | (bits >>> 4)) & 0x00ff00ff;
  return (bits | (bits >>> 8)) & 0xffff;
}

function weave(column: number, row: number): number {
  return ((spread(column & 0xffff) << 1) | spread(row & 0xffff)) >>> 0;
}

export function interleave(column: number, row: number): number {
  return weave(column >>> 16, row >>> 16) * WORD + weave(column, row);
}

export function scoreOf({ longitude, latitude }: Point): number {
  return interleave(
    cellOf(longitude, LONGITUDE_LIMIT, FINEST_LEVEL),
    cellOf(latitude, LATITUDE_LIMIT, FINEST_LEVEL),
  );
}

function middleOf(highWord: number, lowWord: number, limit: number): number {
  const cell = ((gather(highWord) << 16) | gather(lowWord)) >>> 0;
  const middle = (edgeOf(cell, limit, FINEST_LEVEL) + edgeOf((cell + 1) >>> 0, limit, FINEST_LEVEL)) / 2;
  return middle > limit ? limit : middle;
}

/** The middle of a score's cell. ZADD can store any score, and each means the place that it means to Redis. */
export function pointOf(score: number): Point {
  let high = (score / WORD) | 0;
  let low = score | 0;
  if (score < 0 || score >= WORD * WORD) {
    const bits = toUnsigned64(score);
    high = Number(BigInt.asIntN(32, bits >> 32n));
    low = Number(BigInt.asIntN(32, bits));
  }
  return {
    longitude: middleOf(high >>> 1, low >>> 1, LONGITUDE_LIMIT),
    latitude: middleOf(high, low, LATITUDE_LIMIT),
  };
}

/** The standard geohash, whose grid reaches the poles. Its eleventh character has no bits to show. */
export function geohashText({ longitude, latitude }: Point): string {
  const column = cellOf(longitude, LONGITUDE_LIMIT, FINEST_LEVEL);
  const row = cellOf(latitude, 90, FINEST_LEVEL);
  let text = '';
  for (let shift = FINEST_LEVEL - 5; shift > 0; shift -= 5) {
    const tenBits = weave((column >> shift) & 31, (row >> shift) & 31);
    text += ALPHABET[tenBits >> 5] + ALPHABET[tenBits & 31];
  }
  return `${text}0`;
}
