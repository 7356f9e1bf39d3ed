import { keyword } from '../../bytes/keyword.ts';
import type { Slice } from '../../bytes/slice.ts';
import { syntaxError } from '../errors.ts';
import { metersBetween } from '../types/geo-area.ts';
import { geohashText, pointOf, scoreOf } from '../types/geohash.ts';
import { SortedSetValue } from '../types/sorted-set.ts';
import { command, GROW, READ, type Family, type Handler } from './command.ts';
import { geoSearchCommands } from './geo-search.ts';
import { parsePoint, parseUnitMeters, replyWithDistance, replyWithPoint } from './geo-words.ts';
import { firstKey } from './key-specs.ts';
import { addMembers, type AddOptions } from './sorted-sets.ts';

const geoadd: Handler = (ctx, args, reply) => {
  const options: AddOptions = { nx: false, xx: false, gt: false, lt: false, ch: false, incr: false };
  let first = 2;
  for (; first < args.length && args[first].length === 2; first++) {
    const word = keyword(args[first]);
    if (word !== 'nx' && word !== 'xx' && word !== 'ch') break;
    options[word] = true;
  }
  const words = args.length - first;
  if (words === 0 || words % 3 !== 0 || (options.nx && options.xx)) throw syntaxError();
  const scores: number[] = [];
  const members: Slice[] = [];
  for (let index = first; index < args.length; index += 3) {
    scores.push(scoreOf(parsePoint(args, index)));
    members.push(args[index + 2]);
  }
  addMembers(ctx, args[1], members, scores, options, reply);
};

const geodist: Handler = (ctx, args, reply) => {
  if (args.length > 5) throw syntaxError();
  const unitMeters = args.length === 5 ? parseUnitMeters(args[4]) : 1;
  const members = ctx.db.forRead(args[1], SortedSetValue)?.members;
  const from = members?.scoreOf(args[2]);
  const to = members?.scoreOf(args[3]);
  if (from === undefined || to === undefined) return reply.null();
  replyWithDistance(reply, metersBetween(pointOf(from), pointOf(to)) / unitMeters);
};

const geopos: Handler = (ctx, args, reply) => {
  const members = ctx.db.forRead(args[1], SortedSetValue)?.members;
  reply.array(args.length - 2);
  for (let index = 2; index < args.length; index++) {
    const score = members?.scoreOf(args[index]);
    if (score === undefined) reply.nullArray();
    else replyWithPoint(reply, pointOf(score));
  }
};

const geohash: Handler = (ctx, args, reply) => {
  const members = ctx.db.forRead(args[1], SortedSetValue)?.members;
  reply.array(args.length - 2);
  for (let index = 2; index < args.length; index++) {
    const score = members?.scoreOf(args[index]);
    if (score === undefined) reply.null();
    else reply.text(geohashText(pointOf(score)));
  }
};

const reads = firstKey('RO access');

export const geo: Family = {
  group: 'geo',
  category: 'geo',
  commands: [
    command(
      'GEOADD key [NX|XX] [CH] (longitude latitude member)...',
      { arity: -5, keys: firstKey('RW update'), flags: GROW },
      geoadd,
    ),
    command('GEODIST key member member [M|KM|FT|MI]', { arity: -4, keys: reads, flags: READ }, geodist),
    command('GEOPOS key [member...]', { arity: -2, keys: reads, flags: READ }, geopos),
    command('GEOHASH key [member...]', { arity: -2, keys: reads, flags: READ }, geohash),
    ...geoSearchCommands,
  ],
};
