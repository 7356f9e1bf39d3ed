import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { folderWith, rawSocket } from '../server/support.ts';
import { embeddedEngine } from '../support/embedded-engine.ts';
import { findTool } from '../support/real-servers.ts';
import { plain } from '../support/resp-client.ts';
import { caughtUp, eventually, expectSameData, startPair, startPeer, stream, type Peer } from './support.ts';
import { ballast, workload } from './workload.ts';

const run = promisify(execFile);

/** A replica that the test plays: it sends these lines, and keeps all that comes back. */
async function attach(primary: Peer, ...lines: string[]) {
  const socket = await rawSocket(primary.port);
  const played = { socket, received: '', send: (...more: string[]) => socket.write(stream(...more)) };
  socket.on('data', (chunk: Buffer) => (played.received += chunk.toString('latin1'))).resume();
  played.send(...lines);
  return played;
}

/** Several times what the sockets between two processes hold. */
async function fillPastSocketBuffers(primary: Peer) {
  await primary.call('CONFIG', 'SET', 'rdbcompression', 'no');
  await primary.call('EVAL', 'for id = 1, 4000 do redis.call("SETRANGE", id, 10000, "x") end', 0);
}

describe('a primary', () => {
  it('records nothing until a replica comes', async () => {
    const { engine, call } = embeddedEngine();
    await call('SET', 'a', 1);
    expect(engine.journal.isFollowed).toBe(false);
    expect(await call('INFO', 'replication')).toContain('repl_backlog_active:0');
    await expect(call('PSYNC', '?', -1)).rejects.toThrow('needs a socket');
  });

  it('serves several replicas at once, and a chain behind one', async () => {
    const [primary, ...replicas] = await Promise.all([1, 2, 3, 4].map(() => startPeer()));
    await primary.pipeline(ballast());
    await Promise.all([
      ...replicas.map((replica, index) => replica.follow(index < 2 ? primary : replicas[0])),
      primary.pipeline(workload(11)),
    ]);
    await primary.pipeline(workload(12));
    for (const replica of replicas) await expectSameData(replica, primary);
    expect(await primary.call('CLIENT', 'LIST', 'TYPE', 'replica')).toMatch(/^(.* flags=S .*\n){2}$/);
    expect(await primary.call('CLIENT', 'KILL', 'TYPE', 'slave')).toBe(2);
    await primary.shows({ sync_full: '2', sync_partial_ok: '2', connected_slaves: '2' });
  });

  it('gives a length to a replica that takes no end mark, and never answers it afterwards', async () => {
    const primary = await startPeer();
    const replica = await attach(primary, 'SYNC', 'GET a', 'SET a 0', 'CLIENT REPLY ON', 'SUBSCRIBE news');
    await primary.shows({ slave0: expect.stringContaining('online') });
    await primary.pipeline([
      ['INCR', 'a'],
      ['PUBLISH', 'news', 'hello'],
    ]);
    await eventually(() => expect(replica.received).toContain('hello'));
    const [header, length] = /^\n*\$(\d+)\r\n/.exec(replica.received)!;
    const changes = replica.received.slice(header.length + Number(length)).replaceAll(stream('PING'), '');
    expect(changes).toBe(stream('SELECT 0', 'INCR a', 'PUBLISH news hello'));
    expect(await primary.call('GET', 'a')).toBe('1');
  });

  it('resyncs in part within the backlog, and in full beyond it or for another history', async () => {
    const { primary } = await startPair();
    await primary.call('CONFIG', 'SET', 'repl-backlog-size', 1000);
    await primary.call('SET', 'a', 'x'.repeat(300_000));
    const { master_replid: id, master_repl_offset: offset } = await primary.info();
    const answer = async (place: string) => {
      const replica = await attach(primary, `PSYNC ${place}`);
      await eventually(() => expect(replica.received).toContain('\r\n'));
      return replica.received.trim().split(/\s/)[0];
    };
    expect(await answer(`${id} ${Number(offset) - 999}`)).toBe('+CONTINUE');
    expect(await answer(`${id} 5`)).toBe('+FULLRESYNC');
    expect(await answer(`${id} ${Number(offset) + 9999}`)).toBe('+FULLRESYNC');
    expect(await answer(`${'0'.repeat(40)} ${offset}`)).toBe('+FULLRESYNC');
  });

  it('after a promotion, takes on a sibling in part and an old primary that ran ahead in full', async () => {
    const { primary, replica } = await startPair();
    const sibling = await startPeer();
    await sibling.follow(primary);
    await caughtUp(sibling, primary);
    await primary.call('CONFIG', 'SET', 'repl-ping-replica-period', 3600);
    await primary.call('SET', 'shared', 1);
    for (const one of [replica, sibling]) await caughtUp(one, primary);
    await replica.call('REPLICAOF', 'NO', 'ONE');
    await replica.call('SET', 'new', 1);
    await sibling.follow(replica);
    await expectSameData(sibling, replica);
    await primary.pipeline([
      ['MULTI'],
      ['SET', 'lost', 1],
      ['REPLICAOF', '127.0.0.1', replica.port],
      ['EXEC'],
    ]);
    await expectSameData(primary, replica);
    expect(await replica.info()).toMatchObject({ sync_partial_ok: '1', sync_partial_err: '1' });
  });

  it('makes a snapshot only as fast as it is read, and drops a replica that stops', async () => {
    const primary = await startPeer();
    await fillPastSocketBuffers(primary);
    const stuck = await attach(primary, 'REPLCONF capa eof', 'PSYNC ? -1');
    stuck.socket.pause();
    const unsent = async () =>
      Number(/omem=(\d+)/.exec(String(await primary.call('CLIENT', 'LIST', 'TYPE', 'replica')))?.[1]);
    await eventually(async () => expect(await unsent()).toBeGreaterThan(200_000));
    const waiting = await attach(primary, 'PSYNC ? -1');
    await eventually(() => expect(waiting.received).toMatch(/^\n+$/));
    expect(await unsent()).toBeLessThan(2 ** 21);
    await primary.call('CONFIG', 'SET', 'repl-timeout', 2);
    await eventually(() => expect(waiting.received.slice(0, 100)).toContain('+FULLRESYNC'));
    expect(primary.logged.join()).toContain('repl-timeout');
  });

  it.each(['during', 'after'])('drops a replica whose output passes its limit %s the sync', async (when) => {
    const primary = await startPeer('Redstart', { 'client-output-buffer-limit': 'replica 2mb 0 0' });
    const stuck = await attach(primary, when === 'during' ? 'REPLCONF capa eof' : 'PING', 'PSYNC ? -1');
    await primary.shows({ slave0: expect.stringContaining('online') });
    stuck.socket.pause();
    await primary.pipeline(Array.from({ length: 30 }, () => ['SET', 'a', 'x'.repeat(2 ** 20)]));
    await primary.shows({ connected_slaves: '0' });
    expect(primary.logged.join()).toContain('client-output-buffer-limit');
  });

  it('counts in WAIT and WAITAOF only what a replica has acknowledged', async () => {
    const primary = await startPeer();
    const replica = await attach(primary, 'REPLCONF listening-port 7', 'PSYNC ? -1');
    await primary.shows({ slave0: expect.stringContaining('online') });
    const [waiter, diskWaiter] = await Promise.all([primary.open(), primary.open()]);
    await primary.call('SET', 'a', 1);
    const offset = Number((await primary.info()).master_repl_offset);
    replica.send('REPLCONF ACK 1 FACK 1');
    expect(await primary.call('WAIT', 1, 20)).toBe(0);
    await eventually(() => expect(replica.received).toContain('GETACK'));
    waiter.send('WAIT', 1, 0);
    diskWaiter.send('WAITAOF', 0, 1, 0);
    replica.send(`REPLCONF ACK ${offset} FACK 1`);
    expect(plain(await waiter.read())).toBe(1);
    await primary.shows({ blocked_clients: '1' });
    replica.send(`REPLCONF ACK ${offset} FACK ${offset}`);
    expect(plain(await diskWaiter.read())).toEqual([0, 1]);
    expect(await primary.call('ROLE')).toEqual([
      'master',
      expect.any(Number),
      [['127.0.0.1', '7', String(offset)]],
    ]);
  });

  it('refuses writes with too few replicas', async () => {
    const [primary, replica] = await Promise.all([
      startPeer('Redstart', { 'min-replicas-to-write': 1 }),
      startPeer(),
    ]);
    await expect(primary.call('SET', 'a', 1)).rejects.toThrow(/^NOREPLICAS/);
    await expect(primary.call('EVAL', 'redis.call("SET", "a", 1)', 0)).rejects.toThrow(/^NOREPLICAS/);
    await replica.follow(primary);
    await primary.shows({ min_slaves_good_slaves: '1' });
    expect(await primary.call('SET', 'a', 1)).toBe('OK');
  });

  it('stays the primary, and runs the writes that waited, when a FAILOVER does not come off', async () => {
    const primary = await startPeer();
    const other = await startPeer();
    const replica = await attach(primary, `REPLCONF listening-port ${other.port}`, 'PSYNC ? -1');
    await primary.shows({ slave0: expect.stringContaining('online') });
    await primary.pipeline([
      ['FAILOVER', 'TIMEOUT', 20],
      ['INCR', 'a'],
    ]);
    // The server at the replica's address is a primary itself, so it refuses to take over.
    await primary.pipeline([
      ['FAILOVER', 'TO', '127.0.0.1', other.port, 'FORCE', 'TIMEOUT', 20],
      ['INCR', 'a'],
    ]);
    expect(await primary.call('GET', 'a')).toBe('2');
    expect(await primary.info()).toMatchObject({ role: 'master', master_failover_state: 'no-failover' });
    expect(primary.logged).toEqual([expect.stringContaining('in time'), expect.stringContaining('PSYNC')]);
    replica.socket.destroy();
  });

  it.skipIf(!findTool('redis-cli'))(
    'gives redis-cli --rdb a sound file, and keeps no backlog for it',
    async () => {
      const primary = await startPeer();
      await primary.pipeline([...ballast(), ...workload(3)]);
      const file = join(folderWith(), 'dump.rdb');
      await run(findTool('redis-cli')!, ['-h', '127.0.0.1', '-p', String(primary.port), '--rdb', file]);
      expect((await run(findTool('redis-check-rdb')!, [file])).stdout).toContain('RDB looks OK');
      await primary.shows({ connected_slaves: '0', repl_backlog_active: '0' });
    },
  );
});

it('hands on messages only to a follower of the journal that asks for them', async () => {
  const { engine, call } = embeddedEngine();
  const [file, replica]: string[][] = [[], []];
  engine.journal.follow((unit) => file.push(unit.text()));
  engine.journal.follow((unit) => replica.push(unit.text()), { hearsMessages: true });
  await call('PUBLISH', 'c', 1);
  await call(
    'EVAL',
    'redis.call("PUBLISH", "c", 2) redis.call("INCR", "a") redis.call("SPUBLISH", "c", 3)',
    0,
  );
  expect(file).toEqual([stream('MULTI', 'SELECT 0', 'INCR a', 'EXEC')]);
  expect(replica).toEqual([
    stream('PUBLISH c 1'),
    stream('MULTI', 'PUBLISH c 2', 'SELECT 0', 'INCR a', 'SPUBLISH c 3', 'EXEC'),
  ]);
});
