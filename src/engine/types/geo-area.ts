/** Distances on a sphere, and the ranges of scores in which to look for the places inside an area. */
import {
  cellOf,
  edgeOf,
  FINEST_LEVEL,
  interleave,
  LATITUDE_LIMIT,
  LONGITUDE_LIMIT,
  type Point,
} from './geohash.ts';

/** A circle has equal reaches. */
export interface Shape {
  readonly isBox: boolean;
  /** How far it reaches from its centre, to the east or west and to the north or south. */
  readonly eastMeters: number;
  readonly northMeters: number;
  /** To its farthest point. */
  readonly radiusMeters: number;
}

export interface ScoreRange {
  readonly from: number;
  /** Not included. */
  readonly to: number;
}

const EARTH_RADIUS_METERS = 6372797.560856;
const HALF_EQUATOR_METERS = 20037726.37;
const RADIANS = Math.PI / 180;

function metersNorth(from: number, to: number): number {
  return EARTH_RADIUS_METERS * Math.abs(to * RADIANS - from * RADIANS);
}

/** The haversine formula. */
export function metersBetween(from: Point, to: Point): number {
  const across = Math.sin((to.longitude * RADIANS - from.longitude * RADIANS) / 2);
  if (across === 0) return metersNorth(from.latitude, to.latitude);
  const fromLatitude = from.latitude * RADIANS;
  const toLatitude = to.latitude * RADIANS;
  const along = Math.sin((toLatitude - fromLatitude) / 2);
  const haversine = along * along + Math.cos(fromLatitude) * Math.cos(toLatitude) * across * across;
  return 2 * EARTH_RADIUS_METERS * Math.asin(Math.min(Math.sqrt(haversine), 1));
}

/** A point's distance from the centre, or -1 if it is outside the shape. */
export function metersInside(shape: Shape, center: Point, point: Point): number {
  const north = metersNorth(point.latitude, center.latitude);
  if (!shape.isBox) {
    // This spares most outsiders the trigonometry, with a metre's margin for rounding.
    if (north > shape.radiusMeters + 1) return -1;
    const meters = metersBetween(center, point);
    return meters > shape.radiusMeters ? -1 : meters;
  }
  if (north > shape.northMeters) return -1;
  const east = metersBetween(point, { longitude: center.longitude, latitude: point.latitude });
  return east > shape.eastMeters ? -1 : metersBetween(center, point);
}

/** A grid whose cells are about as large as the radius. They narrow toward the poles. */
function levelFor(radiusMeters: number, latitude: number): number {
  if (radiusMeters === 0) return FINEST_LEVEL;
  let level = -1;
  for (let meters = radiusMeters; meters < HALF_EQUATOR_METERS; meters *= 2) level++;
  if (Math.abs(latitude) > 66) level--;
  if (Math.abs(latitude) > 80) level--;
  return Math.max(1, Math.min(level, FINEST_LEVEL));
}

/** The columns, or the rows, around an angle, and which of them an area that reaches so far each way needs. */
class Axis {
  private readonly cell: number;
  private readonly limit: number;
  private readonly level: number;
  private readonly lowest: number;
  private readonly highest: number;

  constructor(degrees: number, reachDegrees: number, limit: number, level: number) {
    this.cell = cellOf(degrees, limit, level);
    this.limit = limit;
    this.level = level;
    this.lowest = degrees - reachDegrees;
    this.highest = degrees + reachDegrees;
  }

  get isTooFine(): boolean {
    return this.edge(this.neighbor(1) + 1) < this.highest || this.edge(this.neighbor(-1)) > this.lowest;
  }

  /** It wraps around the world. */
  neighbor(step: number): number {
    return step === 0 ? this.cell : (this.cell + step) & ((1 << this.level) - 1);
  }

  needs(step: number): boolean {
    if (step === 0 || this.level === 1) return true;
    return !(step < 0 ? this.edge(this.cell) < this.lowest : this.edge(this.cell + 1) > this.highest);
  }

  private edge(cell: number): number {
    return edgeOf(cell, this.limit, this.level);
  }
}

/** Steps east and north. Unsorted results come in this order, as Redis's do. */
const NEIGHBORHOOD = [
  { east: 0, north: 0 },
  { east: 0, north: 1 },
  { east: 0, north: -1 },
  { east: 1, north: 0 },
  { east: -1, north: 0 },
  { east: 1, north: 1 },
  { east: -1, north: 1 },
  { east: 1, north: -1 },
  { east: -1, north: -1 },
];

/** The centre's cell and those of its eight neighbours that the shape may touch. */
export function rangesAround(center: Point, shape: Shape): ScoreRange[] {
  const { longitude, latitude } = center;
  const northDegrees = shape.northMeters / EARTH_RADIUS_METERS / RADIANS;
  const narrowestLatitude = latitude < 0 ? latitude - northDegrees : latitude + northDegrees;
  const eastDegrees =
    shape.eastMeters / EARTH_RADIUS_METERS / Math.cos(narrowestLatitude * RADIANS) / RADIANS;
  const axesAt = (level: number): Axis[] => [
    new Axis(longitude, eastDegrees, LONGITUDE_LIMIT, level),
    new Axis(latitude, northDegrees, LATITUDE_LIMIT, level),
  ];
  let level = levelFor(shape.radiusMeters, latitude);
  let [columns, rows] = axesAt(level);
  if (level > 1 && (columns.isTooFine || rows.isTooFine)) [columns, rows] = axesAt(--level);

  const side = 1 << (FINEST_LEVEL - level);
  const ranges: ScoreRange[] = [];
  for (const { east, north } of NEIGHBORHOOD) {
    if (!columns.needs(east) || !rows.needs(north)) continue;
    const from = interleave(columns.neighbor(east), rows.neighbor(north)) * side * side;
    if (!ranges.some((range) => range.from === from)) ranges.push({ from, to: from + side * side });
  }
  return ranges;
}
