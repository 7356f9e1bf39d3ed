/** Exact replies in places where other Redis look-alikes have gone wrong. These need no real server. */
import { expect, it, onTestFinished } from 'vitest';
import { serve } from '../../src/server/index.ts';
import { manualClock } from '../../src/testing/index.ts';
import { RespClient } from '../support/resp-client.ts';

type Step = [command: string[], reply: string] | { waitMs: number };

const WRONG_TYPE = '-WRONGTYPE Operation against a key holding the wrong kind of value\r\n';

const CASES: Record<string, Step[]> = {
  "takes SET's options in lower case": [
    [['SET', 'a', '1', 'ex', '1'], '+OK\r\n'],
    { waitMs: 1200 },
    [['GET', 'a'], '$-1\r\n'],
  ],
  'leaves an expired key out of KEYS': [
    [['SETEX', 'a', '1', 'x'], '+OK\r\n'],
    { waitMs: 1200 },
    [['KEYS', '*'], '*0\r\n'],
  ],
  'gives scores as strings': [
    [['ZADD', 'z', '1700000000000', 'p'], ':1\r\n'],
    [
      ['ZRANGEBYSCORE', 'z', '-inf', '+inf', 'WITHSCORES', 'LIMIT', '0', '10'],
      '*2\r\n$1\r\np\r\n$13\r\n1700000000000\r\n',
    ],
  ],
  "takes XREAD's BLOCK ahead of COUNT": [
    [['XADD', 's', '1-0', 'f', 'a'], '$3\r\n1-0\r\n'],
    [['XADD', 's', '2-0', 'f', 'b'], '$3\r\n2-0\r\n'],
    [
      ['XREAD', 'BLOCK', '50', 'COUNT', '1', 'STREAMS', 's', '0'],
      '*1\r\n*2\r\n$1\r\ns\r\n*1\r\n*2\r\n$3\r\n1-0\r\n*2\r\n$1\r\nf\r\n$1\r\na\r\n',
    ],
  ],
  'stores a Lua number as a string': [
    [['EVAL', "redis.call('set',KEYS[1],7)", '1', 'a'], '$-1\r\n'],
    [['GET', 'a'], '$1\r\n7\r\n'],
  ],
  'gives scripts cmsgpack': [
    [['EVAL', "return cmsgpack.unpack(cmsgpack.pack({3,'x'}))", '0'], '*2\r\n:3\r\n$1\r\nx\r\n'],
  ],
  'gives scripts a global unpack': [
    [['EVAL', "return redis.call('rpush',KEYS[1],unpack(ARGV))", '1', 'l', 'a', 'b'], ':2\r\n'],
  ],
  'gives scripts the bit library': [[['EVAL', 'return bit.band(12,10)', '0'], ':8\r\n']],
  'drops the deadline when SET overwrites': [
    [['SET', 'a', '1'], '+OK\r\n'],
    [['PEXPIRE', 'a', '200'], ':1\r\n'],
    [['SET', 'a', '2'], '+OK\r\n'],
    [['TTL', 'a'], ':-1\r\n'],
    { waitMs: 300 },
    [['GET', 'a'], '$1\r\n2\r\n'],
  ],
  'orders scores as numbers': [
    [['ZADD', 'z', '9', 'a', '10', 'b', '100', 'c'], ':3\r\n'],
    [['ZREVRANGE', 'z', '0', '-1'], '*3\r\n$1\r\nc\r\n$1\r\nb\r\n$1\r\na\r\n'],
  ],
  'hands a status reply to Lua as a table': [
    [
      ['EVAL', "local r=redis.call('set',KEYS[1],'v','NX') return {type(r),r.ok}", '1', 'a'],
      '*2\r\n$5\r\ntable\r\n$2\r\nOK\r\n',
    ],
  ],
  'hands a null reply to Lua as false': [
    [['EVAL', "return tostring(redis.call('get',KEYS[1]))", '1', 'none'], '$5\r\nfalse\r\n'],
  ],
  'refuses RPUSH with no element': [
    [['RPUSH', 'l'], "-ERR wrong number of arguments for 'rpush' command\r\n"],
    [['EXISTS', 'l'], ':0\r\n'],
  ],
  'refuses XINFO STREAM on a missing key': [[['XINFO', 'STREAM', 'none'], '-ERR no such key\r\n']],
  'keeps one type under one key': [
    [['SET', 'a', '1'], '+OK\r\n'],
    [['SADD', 'a', 'm'], WRONG_TYPE],
    [['RPUSH', 'a', 'm'], WRONG_TYPE],
    [['KEYS', '*'], '*1\r\n$1\r\na\r\n'],
  ],
  'refuses SCAN with no cursor': [
    [['SCAN'], "-ERR wrong number of arguments for 'scan' command\r\n"],
    [['PING'], '+PONG\r\n'],
  ],
  'answers 0 to LINSERT, LPUSHX and RPUSHX on a missing key': [
    [['LINSERT', 'l', 'BEFORE', 'p', 'e'], ':0\r\n'],
    [['LPUSHX', 'l', 'e'], ':0\r\n'],
    [['RPUSHX', 'l', 'e'], ':0\r\n'],
  ],
  'prints a whole number from cjson without a fraction': [
    [['EVAL', "return 'u:'..cjson.decode(ARGV[1]).n", '0', '{"n":7}'], '$3\r\nu:7\r\n'],
  ],
  "reads ZRANGE's bounds as scores with BYSCORE": [
    [['ZADD', 'z', '50', 'a', '51', 'b'], ':2\r\n'],
    [['ZRANGE', 'z', '0', '1', 'BYSCORE'], '*0\r\n'],
  ],
  "gives SRANDMEMBER's member bare unless there is a count": [
    [['SADD', 's', 'm'], ':1\r\n'],
    [['SRANDMEMBER', 's'], '$1\r\nm\r\n'],
    [['SRANDMEMBER', 's', '1'], '*1\r\n$1\r\nm\r\n'],
  ],
};

it.each(Object.entries(CASES))('%s', async (_, steps) => {
  const clock = manualClock();
  const server = await serve({ port: 0, clock });
  const client = await RespClient.connect(server.port);
  onTestFinished(() => {
    client.close();
    return server.close();
  });
  const heard: Step[] = [];
  for (const step of steps) {
    if ('waitMs' in step) await clock.advance(step.waitMs);
    heard.push('waitMs' in step ? step : [step[0], (await client.call(...step[0])).raw]);
  }
  expect(heard).toEqual(steps);
});
