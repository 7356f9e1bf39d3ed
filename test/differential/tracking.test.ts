import type { Draw } from './harness/draw.ts';
import type { Family } from './harness/family.ts';
import { parseTurns } from './harness/scenario.ts';
import { describeCast } from './harness/suite.ts';

const key = (draw: Draw) => draw.pick(['a1', 'a2', 'b1', 'c']);
const nothing = () => [];

const writes: Family = {
  SET: { weight: 3, args: (draw) => [key(draw), '1'] },
  DEL: key,
  INCR: key,
  EXPIRE: (draw) => [key(draw), draw.pick(['1000', '0'])],
  RENAME: (draw) => [key(draw), key(draw)],
  MSET: (draw) => [key(draw), '1', key(draw), '2'],
  FLUSHALL: { weight: 0.2, args: nothing },
};

const reader: Family = {
  ...writes,
  GET: { weight: 5, args: key },
  MGET: { weight: 2, args: (draw) => [key(draw), key(draw)] },
  LLEN: key,
  EVAL: (draw) => ["return redis.call('get', KEYS[1])", '2', key(draw), key(draw)],
  'CLIENT TRACKING ON': {
    weight: 2,
    args: (draw) => [
      draw.pick([[], [], ['OPTIN'], ['OPTOUT'], ['OPTIN', 'OPTOUT'], ['PREFIX', 'a']]),
      draw.maybe('NOLOOP'),
    ],
  },
  'CLIENT CACHING': { weight: 3, args: (draw) => draw.pick(['YES', 'NO']) },
  'CLIENT TRACKINGINFO': nothing,
  'CLIENT GETREDIR': { weight: 0.3, args: nothing },
};

const listener: Family = {
  ...writes,
  'CLIENT TRACKING ON BCAST': {
    weight: 2,
    args: (draw) => [draw.maybe(['PREFIX', draw.pick(['a', 'a1', 'b', 'c'])], 0.9), draw.maybe('NOLOOP')],
  },
  'CLIENT TRACKING OFF': { weight: 0.5, args: nothing },
  'CLIENT TRACKINGINFO': nothing,
};

describeCast(
  'client tracking',
  {
    roles: [reader, reader, listener, writes],
    // Redis remembers what was read even while nobody tracks.
    opening: parseTurns('3: CLIENT TRACKING ON'),
  },
  {
    redirection: `1: SUBSCRIBE __redis__:invalidate; 0: CLIENT TRACKING ON REDIRECT @1; 0: GET a; 2: SET a 1
      2: SET a 2; 0: GET a; 2: FLUSHDB; 0: CLIENT TRACKING OFF; 0: CLIENT TRACKING ON BCAST REDIRECT @1
      2: MSET b 1 a 2`,
    transactions: `0: CLIENT TRACKING ON OPTIN; 0: CLIENT CACHING YES; 0: MULTI; 0: GET a; 0: GET b; 0: SET a 1
      0: EXEC; 0: GET c; 1: MSET b 1 c 1; 0: CLIENT TRACKINGINFO`,
    'blocked clients': `0: CLIENT TRACKING ON; 0: LLEN b; 0: BLMOVE a b LEFT LEFT 0; 1: RPUSH a x; 0: PING`,
    'refused commands': `0: CLIENT TRACKING ON OPTIN; 0: CLIENT CACHING YES; 0: CLIENT ID x; 0: GET a
      0: CLIENT CACHING YES; 0: GET; 0: GET b; 1: MSET a 1 b 1`,
    RESET: `0: CLIENT TRACKING ON; 0: GET a; 0: RESET; 0: HELLO 3; 1: SET a 1; 0: CLIENT TRACKINGINFO`,
    'bad options': `0: CLIENT TRACKING MAYBE; 0: CLIENT TRACKING ON REDIRECT 99999999; 0: CLIENT TRACKING ON REDIRECT x
      0: CLIENT TRACKING ON REDIRECT @0 REDIRECT @0; 0: CLIENT TRACKING ON BCAST OPTIN; 0: CLIENT TRACKING ON PREFIX
      0: CLIENT TRACKING ON BCAST PREFIX ab PREFIX a; 0: CLIENT TRACKING ON BCAST PREFIX a PREFIX a
      0: CLIENT TRACKING ON BCAST; 0: CLIENT TRACKING ON; 0: CLIENT CACHING MAYBE`,
  },
);
