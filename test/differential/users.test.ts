import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, expect, it, onTestFinished } from 'vitest';
import { serve } from '../../src/server/index.ts';
import { startRealServer } from '../support/real-servers.ts';
import { plain, RespClient } from '../support/resp-client.ts';
import { Draw } from './harness/draw.ts';
import { findScenarioDifference, parseTurns } from './harness/scenario.ts';
import { onBoth, withFreshState } from './harness/servers.ts';
import { describeAgainstRedis, expectNoDifference, FUZZ_TIMEOUT_MS, PROTOCOLS } from './harness/suite.ts';

const words = (text: string) => text.trim().split(/\s+/);
const lines = (text: string) =>
  text
    .trim()
    .split(/\s*[\n;]\s*/)
    .map(words);

const HASH = 'ab'.repeat(32);
const USER_RULES = words(`on off ON nopass resetpass >a >b <a > #${HASH} !${HASH} clearselectors reset
  sanitize-payload skip-sanitize-payload`);
const PATTERN_RULES = words(`~a* ~b ~? %R~a* %W~a* %RW~b* %wr~c %R~* %W~* %RW~* %R ~ resetkeys
  &a* &b &[ab] & resetchannels`);
const NAMES = words(`get SET mset sort lmove eval publish subscribe psubscribe select config config|get
  config|set client client|id client|kill command command|count bitfield zunionstore memory|usage auth`);
const CATEGORIES = words(`all all ALL keyspace read write set sortedset list hash string bitmap pubsub admin
  fast slow blocking dangerous connection transaction scripting`);
const RARE_RULES = words(`allkeys ~* allchannels &* allcommands nocommands +select|1 +SELECT|2 +get|A`);
const BAD_RULES = [
  ...words(`%~a %X~a %RR~a % #ab #${HASH.toUpperCase()} +nosuch -nosuch +@nosuch -get|a +get| +config|no
    +config|get|a +no|a + - +@ ( ) (on) (>a) word`),
  '~a b',
  '&a\tb',
  '',
];
const CALLS =
  lines(`GET a; GET b; get c; SET a 1; SET a 1 GET; SET c 1 NX; MSET a 1 b 2 c 3; LMOVE a b LEFT LEFT
  EXISTS a b; STRLEN c; DEL a b; APPEND a 1; RENAME a b; EVAL x 2 a b; EVAL_RO x 1 a; EVAL x 0; EVAL x 9 a
  ZUNIONSTORE a 2 b c; BLPOP a b 0; HSET a f v; SADD b m; WATCH a; MEMORY USAGE a; OBJECT ENCODING b
  SORT a STORE b; SORT a; BITFIELD a GET u8 0; BITFIELD a SET u8 0 1; PUBLISH a x; PUBLISH c x; SPUBLISH b x
  SUBSCRIBE a b c; SSUBSCRIBE b; PSUBSCRIBE a*; PSUBSCRIBE ab*; UNSUBSCRIBE c; SELECT 1; SELECT 2; SELECT 0
  CONFIG GET a; CONFIG SET a b; CONFIG HELP; CLIENT ID; CLIENT KILL a; COMMAND; COMMAND COUNT; AUTH a; HELLO
  PING; MULTI; FLUSHALL; INFO; ACL WHOAMI; NOSUCH; GET; CLIENT NOSUCH`);

function selectorRule(draw: Draw): string {
  if (draw.chance(0.02)) return draw.pick(BAD_RULES);
  if (draw.chance(0.12)) return draw.pick(RARE_RULES);
  if (draw.chance(0.4)) return draw.pick(PATTERN_RULES);
  const name = draw.chance(0.5) ? draw.pick(NAMES) : `@${draw.pick(CATEGORIES)}`;
  return (draw.chance(0.7) ? '+' : '-') + name;
}

function rules(draw: Draw): string[] {
  if (draw.chance(0.15)) return [draw.pick(USER_RULES)];
  if (draw.chance(0.9)) return [selectorRule(draw)];
  const selector = `(${draw.times(draw.between(0, 5), () => selectorRule(draw)).join(' ')})`;
  return draw.chance(0.5) ? [selector] : selector.split(' ');
}

/** Leaves out what tells one run from another. */
function steady(frames: string[]): string[] {
  return frames.map((frame) =>
    frame
      .replace(/(age-seconds\r\n)(\$\d+\r\n|,)[\d.e-]+/g, '$1')
      .replace(/(entry-id|timestamp-[a-z-]+)\r\n:\d+/g, '$1')
      .replace(/\$\d+\r\nid=\d+ .* (user=\S+) .*/g, '$1'),
  );
}

const SCRIPTS = {
  'logging in': `0: ACL SETUSER u on >a >b +acl|whoami +get ~a; 1: AUTH u c; 1: AUTH u a; 1: ACL WHOAMI
    1: SET a 1; 1: GET b; 1: GET b; 1: GET a; 1: RESET; 1: ACL WHOAMI; 1: HELLO 3 AUTH u b; 1: ACL WHOAMI
    0: ACL SETUSER u off; 1: GET a; 1: hello 2 AUTH u a; 1: AUTH nobody a; 0: ACL LOG; 0: ACL LOG 1; 0: ACL USERS`,
  'the default user': `0: CONFIG SET requirepass a; 0: ACL GETUSER default; 1: RESET; 1: PING; 1: AUTH b
    0: ACL SETUSER default >b; 1: AUTH b; 1: RESET; 0: CONFIG SET requirepass c; 1: AUTH b; 1: AUTH c; 1: RESET
    0: ACL SETUSER default nopass off; 1: PING; 1: AUTH default x; 1: AUTH x; 0: ACL SETUSER default on; 1: PING`,
  transactions: `0: ACL SETUSER u on nopass +@all ~* &*; 1: AUTH u x; 1: MULTI; 1: SET a 1; 1: INCR b; 1: GET c
    1: PUBLISH a 1; 0: ACL SETUSER u -incr resetkeys ~a resetchannels; 1: EXEC; 1: MULTI; 1: GET c; 1: EXEC
    1: MULTI; 0: ACL SETUSER u -exec; 1: EXEC; 1: PING; 0: ACL LOG`,
  'blocked clients': `0: ACL SETUSER u on nopass +@all ~*; 1: AUTH u x; 1: BLPOP a 0
    0: ACL SETUSER u resetkeys; 0: RPUSH a 1; 0: ACL LOG`,
  scripts: `0: ACL SETUSER u on nopass +@all -incr ~a; 1: AUTH u x; 1: EVAL return(redis.call('set','a',1)) 0
    1: EVAL return(redis.call('get','b')) 0; 1: EVAL return(redis.pcall('incr','a')) 0; 1: EVAL return(1) 1 b
    1: EVAL return(redis.call('publish','a',1)) 0; 1: EVAL return{redis.acl_check_cmd('get','b'),redis.acl_check_cmd('get','a')} 0
    0: ACL LOG`,
  'sorting by other keys': `0: ACL SETUSER u on nopass +@all ~a; 0: RPUSH a 1; 1: AUTH u x; 1: SORT a BY w*
    1: SORT_RO a GET w*; 1: SORT a BY nosort; 0: ACL SETUSER u %R~*; 1: SORT a BY w* GET w*`,
  'bad arguments': `0: ACL CAT; 0: ACL CAT no; 0: ACL CAT a b; 0: ACL GENPASS 0; 0: ACL GENPASS 4097
    0: ACL GENPASS x; 0: ACL LOG x; 0: ACL LOG -1; 0: ACL LOG 1 2; 0: ACL LOAD; 0: ACL SAVE; 0: ACL GETUSER no
    0: ACL DELUSER no; 0: ACL SETUSER u; 0: ACL DELUSER u default; 0: ACL DELUSER u u; 0: ACL DRYRUN no GET a
    0: ACL SETUSER a\tb; 0: CLIENT KILL USER no; 0: ACL`,
};

describeAgainstRedis('users', (sides) => {
  const restore = [
    ['CONFIG', 'SET', 'requirepass', ''],
    ...lines('ACL SETUSER default on nopass; ACL DELUSER u'),
  ];
  afterEach(() => onBoth(sides, ({ control }) => control.pipeline(restore)));

  it.each(PROTOCOLS)('agrees on random rules in RESP%i', { timeout: FUZZ_TIMEOUT_MS }, (protocol) =>
    expectNoDifference(15, async (seed) => {
      const draw = new Draw(seed * 2 + protocol);
      const config = { 'acl-pubsub-default': draw.pick(['resetchannels', 'allchannels']) };
      const commands = draw
        .times(20, () => [
          ['ACL', 'SETUSER', 'u', ...draw.times(draw.between(0, 5), () => rules(draw)).flat()],
          ['ACL', 'LIST'],
          ['ACL', 'GETUSER', 'u'],
          ...draw.times(25, () => ['ACL', 'DRYRUN', 'u', ...draw.pick(CALLS)]),
        ])
        .flat();
      commands.push(['ACL', 'DELUSER', 'u']);
      const [ours, theirs] = await onBoth(sides, (side) =>
        withFreshState(side, config, async (connect) => (await connect(protocol)).pipeline(commands)),
      );
      const at = ours.findIndex(({ raw }, index) => raw !== theirs[index].raw);
      if (at < 0) return undefined;
      const before = commands.slice(0, at).filter((command) => command[1] === 'SETUSER');
      return [...before, commands[at], ours[at].raw, theirs[at].raw]
        .map((one) => JSON.stringify(one))
        .join('\n');
    }),
  );

  for (const [title, script] of Object.entries(SCRIPTS)) {
    it.each(PROTOCOLS)(`agrees on ${title} in RESP%i`, async (protocol) => {
      const steps = parseTurns(`0: ACL DELUSER u; 0: ACL LOG RESET; ${script}`);
      expect(await findScenarioDifference(sides, { protocol, config: {}, steps }, steady)).toBeUndefined();
    });
  }

  it.each([
    ['SUBSCRIBE a1', 'ACL SETUSER u resetchannels &b', false],
    ['SUBSCRIBE a1', 'ACL SETUSER u resetchannels (&?1)', true],
    ['SSUBSCRIBE a1', 'ACL SETUSER u resetchannels', false],
    ['PSUBSCRIBE a*', 'ACL SETUSER u resetchannels &a**', false],
    ['PSUBSCRIBE a*', 'ACL SETUSER u allchannels', true],
    ['PING', 'ACL SETUSER u off', true],
    ['PING', 'ACL DELUSER u', false],
    ['PING', 'CLIENT KILL USER u', false],
    ['ACL DELUSER u', 'PING', false],
  ])('after %s and %s, a client stays: %s', async (own, other, stays) => {
    const outcomes = await onBoth(sides, (side) =>
      withFreshState(side, {}, async (connect) => {
        await side.control.value(...words('ACL SETUSER u on nopass +@all &a*'));
        const client = await connect(2);
        await client.value('AUTH', 'u', 'x');
        await client.value(...words(own));
        await side.control.value(...words(other));
        return client.call('PING').then(Boolean, () => false);
      }),
    );
    expect(outcomes).toEqual([stays, stays]);
  });

  it('loads and saves a file as Redis does', async () => {
    const dir = mkdtempSync(join(tmpdir(), 'redstart-'));
    const aclfile = join(dir, 'users.acl');
    writeFileSync(aclfile, 'user a on >x ~a* +get (%R~b +@read)\r\n\nuser b\n');
    const ours = await serve({ port: 0, config: { aclfile } });
    const theirs = await startRealServer('Redis 7.2', { args: ['--aclfile', aclfile] });
    const clients = await Promise.all([ours, theirs].map(({ port }) => RespClient.connect(port)));
    onTestFinished(async () => {
      await Promise.all([ours.close(), theirs.stop()]);
      rmSync(dir, { recursive: true });
    });
    const expectSame = async (...command: string[]) => {
      const [our, their] = await Promise.all(clients.map((client) => client.call(...command)));
      expect.soft(plain(our)).toEqual(plain(their));
    };

    await expectSame('ACL', 'LIST');
    const saved = [];
    for (const client of clients) {
      await client.value('ACL', 'SAVE');
      saved.push(readFileSync(aclfile, 'latin1'));
    }
    expect(saved[0]).toBe(saved[1]);
    for (const text of [
      saved[0],
      'user c on\nuser default on nopass +@all ~x',
      'user d +nosuch\nuser e bad\nuser d\nnot a user\nuser',
      'user f (+get',
      '',
    ]) {
      writeFileSync(aclfile, text);
      await expectSame('ACL', 'LOAD');
      await expectSame('ACL', 'LIST');
    }
    rmSync(aclfile);
    await expectSame('ACL', 'LOAD');
  });
});
