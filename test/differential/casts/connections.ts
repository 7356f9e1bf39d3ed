import type { Draw } from '../harness/draw.ts';
import type { Command, Family } from '../harness/family.ts';
import type { Cast } from '../harness/scenario.ts';

const name = (draw: Draw) => draw.pick(['worker', 'w-1', '', 'two words', 'line\n', '\xff', '~!']);
const password = (draw: Draw) => draw.pick(['secret', 'secret', 'wrong', '']);
const user = (draw: Draw) => draw.pick(['default', 'default', 'nobody']);
const onOrOff = (draw: Draw) => draw.pick(['ON', 'OFF']);
const nothing = () => [];

/** Eleven words end a connection before AUTH. Redis checks a name only up to a NUL, and the engine all of it. */
const unfit = (command: Command) => command.length > 10 || command.some((word) => word.includes('\0'));

/** No MULTI: Redis 7.2 leaves a failed AUTH out of EXEC's reply, which no client can then read. */
const connection: Family = {
  HELLO: {
    weight: 4,
    unfit,
    args: (draw) =>
      draw.maybe(
        [
          draw.chance(0.85) ? draw.between(2, 3) : draw.integer(0, 4),
          draw.options(['AUTH', user(draw), password(draw)], ['SETNAME', name(draw)]),
        ],
        0.9,
      ),
  },
  AUTH: { weight: 3, args: (draw) => [draw.maybe(user(draw)), password(draw)] },
  RESET: nothing,
  PING: (draw) => draw.maybe(draw.member()),
  ECHO: (draw) => draw.member(),
  SELECT: (draw) => draw.database(),
  INCR: () => 'counter',
  GET: () => 'missing',
  'CLIENT SETNAME': { args: name, unfit },
  'CLIENT GETNAME': { weight: 2, args: nothing },
  'CLIENT SETINFO': { args: (draw) => [draw.pick(['LIB-NAME', 'LIB-VER', 'OTHER']), name(draw)], unfit },
  'CLIENT NO-EVICT': { weight: 0.5, args: onOrOff },
  'CLIENT NO-TOUCH': { weight: 0.5, args: onOrOff },
  'CLIENT UNPAUSE': { weight: 0.2, args: nothing },
  'CLIENT NOSUCH': { weight: 0.3, args: (draw) => draw.maybe(draw.member()) },
  'CLIENT KILL ID 999999999': {
    weight: 0.5,
    unfit,
    args: (draw) =>
      draw.options(['TYPE', draw.pick(['normal', 'pubsub', 'x'])], ['SKIPME', draw.pick(['yes', 'x'])]),
  },
  'CLIENT LIST TYPE': { weight: 0.3, args: (draw) => draw.pick(['master', 'replica', 'x']) },
  'CONFIG GET': { weight: 0.5, args: () => 'databases' },
  NOSUCHCOMMAND: (draw) => draw.maybe(draw.few(() => (draw.chance(0.2) ? draw.longText() : draw.member()))),
};

export const connections: Cast = { roles: [connection, connection] };
