import { expect, it } from 'vitest';
import { Draw, flatten } from './harness/draw.ts';
import type { Command } from './harness/family.ts';
import { onBoth, withFreshState } from './harness/servers.ts';
import { describeAgainstRedis, describeFamily } from './harness/suite.ts';

const HUBS = [
  [13.36, 38.11],
  [0, 0],
  [179.9, -70],
  [-120, 84.9],
];

const key = (draw: Draw) => draw.key('geo');
const unit = (draw: Draw) => draw.pick(['m', 'km', 'KM', 'KM', 'ft', 'MI']);
const length = (draw: Draw) => (draw.chance(0.05) ? draw.float() : (10 ** (draw.fraction() * 5)).toFixed(2));

function point(draw: Draw) {
  if (draw.chance(0.01)) return [draw.float(), draw.float()];
  const spread = draw.pick([0.001, 0.2, 5, 170]);
  const [longitude, latitude] = draw.pick(HUBS).map((degrees) => degrees + (draw.fraction() - 0.5) * spread);
  return [((longitude + 540) % 360) - 180, Math.abs(latitude) > 85.05 ? latitude / 2 : latitude];
}

const order = (draw: Draw) =>
  draw.options('ASC', 'DESC', ['COUNT', draw.count()], ['COUNT', draw.count(), 'ANY']);
const details = (draw: Draw) => draw.options('WITHDIST', 'WITHHASH', 'WITHCOORD');
const radius = (draw: Draw) => [length(draw), unit(draw), order(draw)];
const ending = (draw: Draw) => (draw.chance(0.3) ? ['STORE', key(draw)] : details(draw));
const members = (draw: Draw) => [key(draw), draw.few(() => draw.member())];

function area(draw: Draw) {
  const center = draw.chance(0.3) ? ['FROMMEMBER', draw.member()] : ['FROMLONLAT', point(draw)];
  const shape = draw.chance(0.5) ? ['BYRADIUS', length(draw)] : ['BYBOX', length(draw), length(draw)];
  return [center, shape, unit(draw), order(draw)];
}

/** Plain sorted sets hold many members at one place, and with COUNT, Redis picks among ties by chance. */
const cutsTies = (command: Command) =>
  command.some((word) => /^count$/i.test(word)) && command.some((word) => word.startsWith('zset:'));

const searches = Object.entries({
  GEORADIUS: (draw: Draw) => [key(draw), point(draw), radius(draw), ending(draw)],
  GEORADIUS_RO: (draw: Draw) => [key(draw), point(draw), radius(draw), ending(draw)],
  GEORADIUSBYMEMBER: (draw: Draw) => [key(draw), draw.member(), radius(draw), ending(draw)],
  GEORADIUSBYMEMBER_RO: (draw: Draw) => [key(draw), draw.member(), radius(draw), ending(draw)],
  GEOSEARCH: (draw: Draw) => [key(draw), area(draw), details(draw)],
  GEOSEARCHSTORE: (draw: Draw) => [draw.key('found'), key(draw), area(draw), draw.maybe(details(draw), 0.1)],
}).map(([name, args]) => [name, { args, unfit: cutsTies }]);

describeFamily('GEO', {
  GEOADD: {
    weight: 4,
    args: (draw) => [
      key(draw),
      draw.maybe(draw.options('NX', 'XX', 'CH')),
      draw.many(() => [point(draw), draw.member()]),
    ],
  },
  'GEOADD edges': {
    weight: 0.3,
    args: (draw) => [
      draw.pick([-180, 0, 180]),
      draw.pick([-85.05112878, 0, 85.05112878]),
      draw.between(0, 3),
    ],
  },
  'GEOPOS edges 0 1 2 3': { weight: 0.2, args: () => [] },
  'GEOHASH edges 0 1 2 3': { weight: 0.2, args: () => [] },
  GEOPOS: members,
  GEOHASH: members,
  GEODIST: (draw) => [key(draw), draw.member(), draw.member(), draw.maybe(unit(draw))],
  ...Object.fromEntries(searches),
});

describeAgainstRedis('STOREDIST', (sides) => {
  // JavaScript's sine and the C library's may round differently, and only here are all the digits kept.
  it('stores the distances that Redis does, but for rounding', async () => {
    const draw = new Draw(1);
    const places = flatten(
      draw.times(2000, (index) => [draw.fraction() * 40, draw.fraction() * 70, `m${index}`]),
    );
    const [ours, theirs] = await onBoth(sides, (side) =>
      withFreshState(side, {}, async () => {
        await side.control.value('GEOADD', 'places', ...places);
        await side.control.value('GEORADIUS', 'places', 20, 30, 9000, 'km', 'STOREDIST', 'near');
        return (await side.control.value('ZRANGE', 'near', 0, -1, 'WITHSCORES')) as string[];
      }),
    );
    expect(ours).toHaveLength(4000);
    for (let index = 0; index < ours.length; index += 2) {
      expect(ours[index]).toBe(theirs[index]);
      expect(Math.abs(Number(ours[index + 1]) / Number(theirs[index + 1]) - 1)).toBeLessThan(1e-15);
    }
  });
});
