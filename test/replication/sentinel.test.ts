import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream';
import { expect, it, onTestFinished } from 'vitest';
import { confFile, start } from '../server/support.ts';
import { binaryOf, freePort, hasServer } from '../support/real-servers.ts';
import { caughtUp, eventually, listen, peerAt } from './support.ts';

async function startMember(configFile: string) {
  const server = await start({ configFile });
  return { ...(await peerAt(server.port)), configFile, stop: () => server.close() };
}

async function startSentinel(primaryPort: number) {
  const port = await freePort();
  const file = confFile(`bind 127.0.0.1
port ${port}
dir $HERE
sentinel monitor main 127.0.0.1 ${primaryPort} 1
sentinel down-after-milliseconds main 60000
sentinel failover-timeout main 5000
`);
  const child = spawn(binaryOf('Redis 7.2')!, [file, '--sentinel'], { cwd: dirname(file) });
  onTestFinished(() => void child.kill('SIGKILL'));
  let log = '';
  child.stdout.on('data', (chunk) => (log += chunk));
  await eventually(() => expect(log).toMatch(/\+monitor|already in use/));
  if (log.includes('already in use')) return startSentinel(primaryPort);
  const sentinel = await peerAt(port);
  await sentinel.call('SENTINEL', 'DEBUG', 'INFO-PERIOD', 200, 'PUBLISH-PERIOD', 200, 'PING-PERIOD', 200);
  return sentinel;
}

const memberConf = (more = '') => confFile(`dir $HERE\nappendonly no\nsave ""\n${more}`);

it.skipIf(!hasServer('Redis 7.2'))(
  'redis-sentinel fails over, and the old primary rejoins',
  { timeout: 120_000 },
  async () => {
    // The first primary's address outlives it, so that no other program can take the port.
    let behind: { port: number } | undefined;
    const front = await listen((socket) => {
      if (behind) pipeline(socket, connect(behind.port, '127.0.0.1'), socket, () => socket.destroy());
      else socket.destroy();
    });
    const old = (behind = await startMember(memberConf(`replica-announce-port ${front.port}\n`)));
    const following = `replicaof 127.0.0.1 ${front.port}\n`;
    const heir = await startMember(memberConf(following));
    const sibling = await startMember(memberConf(`${following}replica-priority 0\n`));
    await old.call('SET', 'before', 1);
    expect(await old.call('WAIT', 2, 0)).toBe(2);
    const sentinel = await startSentinel(front.port);
    await eventually(async () => {
      const replicas = String(await sentinel.call('SENTINEL', 'REPLICAS', 'main'));
      expect(replicas.match(/master-link-status,ok/g)).toHaveLength(2);
    });

    behind = undefined;
    await old.stop();
    await sentinel.call('SENTINEL', 'SET', 'main', 'down-after-milliseconds', 1500);
    await eventually(async () =>
      expect(await sentinel.call('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', 'main')).toEqual([
        '127.0.0.1',
        String(heir.port),
      ]),
    );
    await sentinel.call('SENTINEL', 'SET', 'main', 'down-after-milliseconds', 60_000);
    const back = (behind = await startMember(old.configFile));
    for (const { configFile } of [sibling, back]) {
      await eventually(() =>
        expect(readFileSync(configFile, 'utf8')).toContain(`replicaof 127.0.0.1 ${heir.port}`),
      );
    }
    expect(readFileSync(heir.configFile, 'utf8')).not.toContain('replicaof');

    // A Sentinel disconnects the clients of a server whose role it changes.
    for (const member of [heir, sibling, back]) await member.reconnect();
    await heir.call('SET', 'after', 1);
    for (const replica of [sibling, back]) {
      await caughtUp(replica, heir);
      expect(await replica.call('MGET', 'before', 'after')).toEqual(['1', '1']);
    }
  },
);
