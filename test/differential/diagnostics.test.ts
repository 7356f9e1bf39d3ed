import { expect, it } from 'vitest';
import type { Argument } from '../support/resp-client.ts';
import { findScenarioDifference, parseTurns } from './harness/scenario.ts';
import { onBoth, withFreshState } from './harness/servers.ts';
import { describeAgainstRedis, PROTOCOLS } from './harness/suite.ts';

const WORK: Argument[][] = [
  ['SET', 'a', 'quote" slash\\ \r\n\t\x07\b\0\x7f\xff'],
  ['select', 1],
  ['GET'],
  ['INCR', 'x'.repeat(129)],
  ['RPUSH', 'list', ...Array.from({ length: 30 }, (_, index) => index)],
  ['RPUSH', 'list', ...Array.from({ length: 31 }, (_, index) => index)],
  ['GET', 'list'],
  ['MULTI'],
  ['SPOP', 'set'],
  ['EXEC'],
  ['AUTH', 'default', 'secret'],
  ['HELLO', 2, 'AUTH', 'default', 'secret', 'SETNAME', 'worker'],
  ['CONFIG', 'SET', 'maxmemory', 0, 'requirepass', ''],
  ['ACL', 'SETUSER', 'u', '>secret'],
  ['ACL', 'GETUSER', 'u'],
  ['ACL', 'DELUSER', 'u'],
  ['ACL', 'WHOAMI'],
];

const SCRIPTS = {
  'what is switched off': `0: CLUSTER INFO; 0: CLUSTER HELP; 0: CLUSTER KEYSLOT; 0: CLUSTER NO; 0: CLUSTER
    0: READONLY; 0: READWRITE; 0: ASKING; 0: MODULE LIST; 0: MODULE LOAD x; 0: MODULE UNLOAD x; 0: DEBUG HELP
    0: MULTI; 0: DEBUG HELP; 0: EXEC; 0: FAILOVER; 0: FAILOVER ABORT; 0: FAILOVER TIMEOUT 0; 0: FAILOVER FORCE FORCE
    0: FAILOVER TO 127.0.0.1 x; 0: FAILOVER x`,
  'empty logs and bad arguments': `0: SLOWLOG RESET; 0: SLOWLOG GET; 0: SLOWLOG LEN; 0: SLOWLOG GET -2
    0: SLOWLOG GET 1 2; 0: LATENCY LATEST; 0: LATENCY HISTORY x; 0: LATENCY GRAPH x; 0: LATENCY RESET
    0: LATENCY HISTOGRAM nosuch; 0: LOLWUT VERSION x; 0: MULTI; 0: MONITOR; 0: EXEC`,
};

describeAgainstRedis('diagnostics', (sides) => {
  for (const [title, script] of Object.entries(SCRIPTS)) {
    it.each(PROTOCOLS)(`agrees on ${title} in RESP%i`, async (protocol) => {
      expect(
        await findScenarioDifference(sides, { protocol, config: {}, steps: parseTurns(script) }),
      ).toBeUndefined();
    });
  }

  it.each(PROTOCOLS)('shows a monitor the same lines in RESP%i', async (protocol) => {
    const [ours, theirs] = await onBoth(sides, (side) =>
      withFreshState(side, {}, async (connect) => {
        const [monitor, worker, waiter] = [await connect(protocol), await connect(2), await connect(2)];
        await monitor.value('MONITOR');
        await worker.pipeline([
          ...WORK,
          ['EVAL', "redis.call('select', 2) return redis.call('get', 'a')", 0],
        ]);
        waiter.send('BLPOP', 'jobs', 0);
        const heard: string[] = [];
        const hearUntil = async (ending: string) => {
          do heard.push((await monitor.read()).raw);
          while (!heard.at(-1)!.includes(ending));
        };
        await hearUntil('BLPOP');
        await side.control.value('RPUSH', 'jobs', 1);
        monitor.send('GET', 'a');
        monitor.send('PING');
        monitor.send('RESET');
        await hearUntil('+RESET');
        return heard.map((line) =>
          line.replace(/^\+\d+\.\d{6} /, 'time ').replace(/127\.0\.0\.1:\d+/, 'address'),
        );
      }),
    );
    expect(ours).toEqual(theirs);
  });

  it('logs the same slow commands', async () => {
    const [ours, theirs] = await onBoth(sides, (side) =>
      withFreshState(side, { 'slowlog-log-slower-than': '0' }, async (connect) => {
        const client = await connect(2);
        await client.pipeline([['SLOWLOG', 'RESET'], ...WORK]);
        const entries = (await client.value('SLOWLOG', 'GET', -1)) as unknown[][];
        return entries.map((entry) => [entry.map((field) => typeof field), entry[3], entry[5]]);
      }),
    );
    expect(ours).toEqual(theirs);
  });
});
