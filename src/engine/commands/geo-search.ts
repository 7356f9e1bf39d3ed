/** GEOSEARCH, GEOSEARCHSTORE and the older GEORADIUS commands: one search, with its words in different orders. */
import { toInt64 } from '../../bytes/integer.ts';
import { keyword } from '../../bytes/keyword.ts';
import type { Slice } from '../../bytes/slice.ts';
import type { Reply } from '../../resp/reply.ts';
import type { Context } from '../context.ts';
import { failure, syntaxError } from '../errors.ts';
import { itemsAt, lightestFirst, roomForWeights } from '../memory/ordering.ts';
import { metersInside, rangesAround, type Shape } from '../types/geo-area.ts';
import { pointOf, type Point } from '../types/geohash.ts';
import { SortedSetValue } from '../types/sorted-set.ts';
import { integer } from './arguments.ts';
import { command, GROW, READ, type Args, type Declaration, type Handler } from './command.ts';
import { checkItemCount, MOST_GATHERED } from './gathering.ts';
import { parsePoint, parseUnitMeters, replyWithDistance, replyWithPoint } from './geo-words.ts';
import { keyAt, type KeySpec } from './key-specs.ts';
import { portableDouble } from './portable-floats.ts';

/** Where a command's centre and shape stand: at the start, or among its options. */
type Form = 'radius' | 'radius-by-member' | 'search';

interface Place {
  readonly member: Slice;
  readonly score: number;
  readonly meters: number;
}

/** The centre of a search in a key that does not exist. */
const NOWHERE: Point = { longitude: 0, latitude: 0 };
/** Members are read in batches, so that ANY can stop early. */
const BATCH_SIZE = 256;

class Query {
  center = NOWHERE;
  shape: Shape | undefined = undefined;
  unitMeters = 1;
  showsDistance = false;
  showsScore = false;
  showsPoint = false;
  direction: 1 | -1 | 0 = 0;
  limit = Infinity;
  takesAny = false;
  destination: Slice | undefined = undefined;
  storesDistance = false;
  private origin: 'member' | 'point' | undefined = undefined;
  private readonly args: Args;
  private readonly zset: SortedSetValue | undefined;
  private index: number;

  /** The errors come in Redis's order, and some are not raised for a missing key. */
  constructor(args: Args, sourceAt: number, zset: SortedSetValue | undefined, form: Form, stores: boolean) {
    this.args = args;
    this.zset = zset;
    this.index = sourceAt + 1;
    if (form === 'search') this.destination = stores ? args[1] : undefined;
    else if (form === 'radius-by-member' && !zset) this.index += 3;
    else {
      if (form === 'radius') this.readPoint();
      else this.readMember();
      this.readRadius();
    }
    while (this.index < args.length) {
      const word = keyword(this.next());
      const isKnown =
        this.readSharedOption(word) ||
        (form === 'search' ? this.readSearchOption(word, stores) : stores && this.readStoreOption(word));
      if (!isKnown) throw syntaxError();
    }
    this.check(form);
  }

  get detailCount(): number {
    return Number(this.showsDistance) + Number(this.showsScore) + Number(this.showsPoint);
  }

  private check(form: Form): void {
    if (this.destination && this.detailCount > 0) {
      const subject = form === 'search' ? 'GEOSEARCHSTORE' : 'STORE option in GEORADIUS';
      throw failure(`${subject} is not compatible with WITHDIST, WITHHASH and WITHCOORD options`);
    }
    if (form === 'search' && !(this.origin && this.shape)) {
      const choices = this.origin ? 'BYRADIUS and BYBOX' : 'FROMMEMBER or FROMLONLAT';
      throw failure(`exactly one of ${choices} can be specified for ${this.args[0].text()}`);
    }
    if (this.takesAny && this.limit === Infinity) throw failure('the ANY argument requires COUNT argument');
  }

  private next(): Slice {
    return this.args[this.index++];
  }

  private has(wordCount: number): boolean {
    return this.index + wordCount <= this.args.length;
  }

  private readSharedOption(word: string): boolean {
    if (word === 'withdist') this.showsDistance = true;
    else if (word === 'withhash') this.showsScore = true;
    else if (word === 'withcoord') this.showsPoint = true;
    else if (word === 'any') this.takesAny = true;
    else if (word === 'asc') this.direction = 1;
    else if (word === 'desc') this.direction = -1;
    else if (word === 'count' && this.has(1)) {
      this.limit = integer(this.next());
      if (this.limit <= 0) throw failure('COUNT must be > 0');
    } else return false;
    return true;
  }

  private readStoreOption(word: string): boolean {
    if ((word !== 'store' && word !== 'storedist') || !this.has(1)) return false;
    this.destination = this.next();
    this.storesDistance = word === 'storedist';
    return true;
  }

  private readSearchOption(word: string, stores: boolean): boolean {
    if (word === 'storedist' && stores) this.storesDistance = true;
    else if (word === 'frommember' && this.has(1) && this.origin !== 'point') this.readMember();
    else if (word === 'fromlonlat' && this.has(2) && this.origin !== 'member') this.readPoint();
    else if (word === 'byradius' && this.has(2) && this.shape?.isBox !== true) this.readRadius();
    else if (word === 'bybox' && this.has(3) && this.shape?.isBox !== false) this.readBox();
    else return false;
    return true;
  }

  private readPoint(): void {
    this.center = parsePoint(this.args, this.index);
    this.index += 2;
    this.origin = 'point';
  }

  private readMember(): void {
    const member = this.next();
    this.origin = 'member';
    if (!this.zset) return;
    const score = this.zset.members.scoreOf(member);
    if (score === undefined) throw failure('could not decode requested zset member');
    this.center = pointOf(score);
  }

  private readRadius(): void {
    const radius = portableDouble(this.args, this.index++, 'need numeric radius');
    if (radius < 0) throw failure('radius cannot be negative');
    this.unitMeters = parseUnitMeters(this.next());
    const meters = radius * this.unitMeters;
    this.shape = { isBox: false, eastMeters: meters, northMeters: meters, radiusMeters: meters };
  }

  private readBox(): void {
    const east = portableDouble(this.args, this.index++, 'need numeric width') / 2;
    const north = portableDouble(this.args, this.index++, 'need numeric height') / 2;
    if (east < 0 || north < 0) throw failure('height or width cannot be negative');
    const unit = (this.unitMeters = parseUnitMeters(this.next()));
    const radiusMeters = Math.sqrt(east * east + north * north) * unit;
    this.shape = { isBox: true, eastMeters: east * unit, northMeters: north * unit, radiusMeters };
  }
}

function find({ members }: SortedSetValue, query: Query): Place[] {
  const { center, limit, takesAny } = query;
  const shape = query.shape!;
  const enough = takesAny ? limit : Infinity;
  const places: Place[] = [];
  let checkedUpTo = MOST_GATHERED;
  const consider = (member: Slice, score: number): void => {
    if (places.length >= enough) return;
    const meters = metersInside(shape, center, pointOf(score));
    if (meters >= 0) places.push({ member, score, meters });
  };
  let lowest = 0;
  let highest = 0;
  members.forRange(0, 1, false, (_member, score) => (lowest = score));
  members.forRange(members.size - 1, 1, false, (_member, score) => (highest = score));
  for (const { from, to } of rangesAround(center, shape)) {
    if (to <= lowest || from > highest) continue;
    const end = members.countBefore(to, undefined, false);
    let rank = members.countBefore(from, undefined, false);
    for (; rank < end && places.length < enough; rank += BATCH_SIZE) {
      members.forRange(rank, Math.min(end - rank, BATCH_SIZE), false, consider);
      if (places.length < checkedUpTo) continue;
      checkItemCount(places.length);
      checkedUpTo = places.length * 2;
    }
  }
  // COUNT without ANY asks for the nearest.
  const direction = query.direction || (limit < enough ? 1 : 0);
  if (direction === 0 || places.length < 2) return places;
  const weights = roomForWeights(places.length);
  for (let index = 0; index < places.length; index++) weights[index] = places[index].meters * direction;
  return itemsAt(places, lightestFirst(weights, limit));
}

function show(places: readonly Place[], query: Query, reply: Reply): void {
  const { detailCount } = query;
  reply.array(places.length);
  for (const { member, score, meters } of places) {
    if (detailCount > 0) reply.array(detailCount + 1);
    reply.bulk(member);
    if (query.showsDistance) replyWithDistance(reply, meters / query.unitMeters);
    if (query.showsScore)
      reply.integer(Number.isSafeInteger(score) ? score : toInt64(BigInt(Math.trunc(score)))!);
    if (query.showsPoint) replyWithPoint(reply, pointOf(score));
  }
}

function store(ctx: Context, places: readonly Place[], query: Query, form: Form): void {
  const result = ctx.draft(SortedSetValue);
  result.expect(places.length);
  for (const { member, score, meters } of places) {
    result.set(member, query.storesDistance ? meters / query.unitMeters : score);
  }
  ctx.store(query.destination!, result, form === 'search' ? 'geosearchstore' : 'georadiusstore');
}

function search(form: Form, stores: boolean): Handler {
  const sourceAt = form === 'search' && stores ? 2 : 1;
  return (ctx, args, reply) => {
    const zset = ctx.db.forRead(args[sourceAt], SortedSetValue);
    const query = new Query(args, sourceAt, zset, form, stores);
    const places = zset ? find(zset, query) : [];
    if (!query.destination) return show(places, query, reply);
    store(ctx, places, query, form);
    reply.integer(places.length);
  };
}

/** The option may be repeated, and permission is needed for the last key as much as for the first. */
function keysAfter(option: string, from: number): KeySpec {
  const locate = (args: Args): number[] => {
    const indexes: number[] = [];
    for (let index = from; index < args.length - 1; index++) {
      const word = keyword(args[index]);
      if (word === option.toLowerCase()) indexes.push(index + 1);
      if (word === 'store' || word === 'storedist') index++;
    }
    return indexes;
  };
  return { use: 'OW update', begin: { keyword: option, from }, extent: { last: 0, step: 1 }, locate };
}

const UNIT = 'M|KM|FT|MI';
const ORDER = '[ASC|DESC] [COUNT count [ANY]]';
const DETAILS = '[WITHCOORD] [WITHDIST] [WITHHASH]';
const AREA = `(FROMMEMBER member|FROMLONLAT longitude latitude) (BYRADIUS radius|BYBOX width height) ${UNIT}`;
const source = keyAt(1, 'RO access');

function radiusCommands(name: string, center: string, form: Form, wordCount: number): Declaration[] {
  const words = `key ${center} radius ${UNIT} ${ORDER} ${DETAILS}`;
  const keys = [source, keysAfter('STORE', wordCount), keysAfter('STOREDIST', wordCount)];
  return [
    command(
      `${name} ${words} [STORE key|STOREDIST key]`,
      { arity: -wordCount, keys, flags: GROW },
      search(form, true),
    ),
    command(`${name}_RO ${words}`, { arity: -wordCount, keys: [source], flags: READ }, search(form, false)),
  ];
}

export const geoSearchCommands: Declaration[] = [
  ...radiusCommands('GEORADIUS', 'longitude latitude', 'radius', 6),
  ...radiusCommands('GEORADIUSBYMEMBER', 'member', 'radius-by-member', 5),
  command(
    `GEOSEARCH key ${AREA} ${ORDER} ${DETAILS}`,
    { arity: -7, keys: [source], flags: READ },
    search('search', false),
  ),
  command(
    `GEOSEARCHSTORE destination key ${AREA} ${ORDER} [STOREDIST]`,
    { arity: -8, keys: [keyAt(1, 'OW update'), keyAt(2, 'RO access')], flags: GROW },
    search('search', true),
  ),
];
