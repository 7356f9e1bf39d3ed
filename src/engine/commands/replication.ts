import { keyword } from '../../bytes/keyword.ts';
import type { Slice } from '../../bytes/slice.ts';
import type { Context } from '../context.ts';
import { CommandError, failure, quoted, syntaxError } from '../errors.ts';
import { isOnDisk } from '../replication/disk-progress.ts';
import { Failover, isAt, type FailoverPlan } from '../replication/failover.ts';
import type { Feed } from '../replication/feed.ts';
import type { Goal } from '../replication/waits.ts';
import { integer, integerBetween, nonNegative, wholeTimeoutMs } from './arguments.ts';
import { ADMIN, command, SESSION, type Args, type Family, type Flag, type Handler } from './command.ts';
import { replyWith } from './structured-reply.ts';

const LONGEST_HOST = 255;

function feedOf({ client, engine }: Context): Feed {
  if (!client.link.sendBytes) throw failure('A replica needs a socket. Connect it to a server');
  return engine.replication.feeds.of(client);
}

/** It goes into INFO as it is. */
function announcedHost(arg: Slice): string {
  if (arg.length > LONGEST_HOST)
    throw failure(`REPLCONF ip-address provided by replica instance is too long: ${arg.length} bytes`);
  if (/[^!-~]|[,=]|^$/.test(arg.text()))
    throw failure('REPLCONF ip-address must be a host name or an address');
  return arg.text();
}

const replconf: Handler = (ctx, args, reply) => {
  if (args.length % 2 === 0) throw syntaxError();
  for (let index = 1; index < args.length; index += 2) {
    const feed = feedOf(ctx);
    const option = keyword(args[index]);
    const value = args[index + 1];
    if (option === 'ack') {
      const syncedOffset =
        args.length > index + 3 && keyword(args[index + 2]) === 'fack' ? integer(args[index + 3]) : -1;
      return ctx.engine.replication.acknowledged(feed, integer(value), syncedOffset);
    }
    if (option === 'getack' || feed.state !== 'handshake') return;
    if (option === 'listening-port') feed.port = integer(value);
    else if (option === 'ip-address') feed.host = announcedHost(value);
    else if (option === 'rdb-only') feed.wantsOnlySnapshot = integerBetween(value, 0, 1) === 1;
    else if (option === 'rdb-filter-only')
      throw failure(`Unsupported rdb-filter-only option: ${quoted(value)}`);
    else if (option === 'capa') {
      feed.takesEndMark ||= keyword(value) === 'eof';
      feed.takesNewId ||= keyword(value) === 'psync2';
    } else if (option !== 'version') throw failure(`Unrecognized REPLCONF option: ${quoted(args[index])}`);
  }
  reply.ok();
};

const sync: Handler = (ctx, args) => {
  const { replication } = ctx.engine;
  const feed = feedOf(ctx);
  const place = args.length > 1 ? { id: args[1].text(), wanted: integer(args[2]) } : undefined;
  if (replication.failover) throw new CommandError("NOMASTERLINK Can't SYNC while failing over");
  if (args.length > 3 && keyword(args[3]) === 'failover') {
    if (!replication.upstream) throw failure("PSYNC FAILOVER can't be sent to a master.");
    if (place?.id !== replication.history.id) throw failure('PSYNC FAILOVER replid must match my replid.');
    replication.setPrimary(undefined);
  }
  if (replication.upstream && replication.upstream.state !== 'connected')
    throw new CommandError("NOMASTERLINK Can't SYNC while not connected with my master");
  const refusal = ctx.engine.dispatcher.gate.readRefusal(ctx.client);
  if (refusal !== undefined) throw new CommandError(refusal);
  replication.feeds.add(feed, place);
};

const replicaOf: Handler = ({ engine: { replication } }, args, reply) => {
  if (replication.failover) throw failure('REPLICAOF not allowed while failing over.');
  if (keyword(args[1]) === 'no' && keyword(args[2]) === 'one') {
    replication.setPrimary(undefined);
    return reply.ok();
  }
  const port = integer(args[2], 'Invalid master port');
  if (port < 0 || port > 65535) throw failure('Invalid master port');
  const host = args[1].text();
  // CONFIG REWRITE could not write down any other.
  if (host.length > LONGEST_HOST || !/^[!-~]+$/.test(host)) throw failure('Invalid master host');
  const { upstream } = replication;
  const isSame =
    upstream?.address.port === port && upstream.address.host.toLowerCase() === host.toLowerCase();
  if (isSame && !upstream.isHalted) return reply.status('OK Already connected to specified master');
  replication.setPrimary({ host, port });
  reply.ok();
};

const role: Handler = (ctx, _args, reply) => {
  const { upstream, history, feeds } = ctx.engine.replication;
  if (upstream) {
    const { address, state } = upstream;
    return replyWith(reply, [
      'slave',
      address.host,
      address.port,
      state,
      state === 'connected' ? history.offset : -1,
    ]);
  }
  const online = feeds.all.filter((feed) => feed.state === 'online');
  const replicas = online.map((feed) => [
    feed.host,
    String(feed.port),
    String(Math.max(feed.ackedOffset, 0)),
  ]);
  replyWith(reply, ['master', history.offset, replicas]);
};

/** Both waits are for every write so far, whichever client made it. */
const wait: Handler = (ctx, args, reply) => {
  const { upstream, feeds, waits } = ctx.engine.replication;
  if (upstream) {
    throw failure(
      'WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a replica is configured to be writable (which is not the default) writes to replicas are just local and are not propagated.',
    );
  }
  const wanted = integer(args[1]);
  const offset = feeds.changedOffset;
  const count = (): number => feeds.count((feed) => feed.ackedOffset >= offset);
  const goal: Goal = { isMet: () => count() >= wanted, answer: (sink) => sink.integer(count()) };
  if (waits.begin(ctx, goal, wholeTimeoutMs(args[2], ctx.nowMs), reply)) feeds.askForAcks();
};

const waitForAof: Handler = (ctx, args, reply) => {
  const { persistence, replication } = ctx.engine;
  const { upstream, feeds, waits } = replication;
  const wantedHere = integerBetween(args[1], 0, 1);
  const wanted = nonNegative(args[2]);
  const timeoutMs = wholeTimeoutMs(args[3], ctx.nowMs);
  if (upstream) {
    throw failure(
      'WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just local and are not propagated.',
    );
  }
  if (wantedHere > 0 && !persistence.isAppending)
    throw failure('WAITAOF cannot be used when numlocal is set but appendonly is disabled.');
  const { position } = persistence;
  const offset = Math.max(feeds.changedOffset, 1);
  const here = (): number => Number(isOnDisk(persistence, position));
  const count = (): number => feeds.count((feed) => feed.syncedOffset >= offset);
  const goal: Goal = {
    isMet: () => here() >= wantedHere && count() >= wanted,
    answer: (sink) => replyWith(sink, [here(), count()]),
  };
  if (!waits.begin(ctx, goal, timeoutMs, reply)) return;
  if (wantedHere > 0) persistence.requestSync();
  if (wanted > 0) feeds.askForAcks();
};

function parseFailover(args: Args): FailoverPlan {
  let target: FailoverPlan['target'];
  let timeoutMs = 0;
  let isForced = false;
  for (let index = 1; index < args.length; index++) {
    const word = keyword(args[index]);
    if (word === 'timeout' && timeoutMs === 0 && index + 1 < args.length) {
      timeoutMs = integer(args[++index]);
      if (timeoutMs <= 0) throw failure('FAILOVER timeout must be greater than 0');
    } else if (word === 'to' && !target && index + 2 < args.length) {
      target = { host: args[++index].text(), port: integer(args[++index]) };
    } else if (word === 'force' && !isForced) isForced = true;
    else throw syntaxError();
  }
  return { target, timeoutMs, isForced };
}

const failover: Handler = ({ engine }, args, reply) => {
  const { replication } = engine;
  if (args.length === 2 && keyword(args[1]) === 'abort') {
    if (!replication.failover) throw failure('No failover in progress.');
    replication.failover.abort('a client sent FAILOVER ABORT');
    return reply.ok();
  }
  const plan = parseFailover(args);
  const { target } = plan;
  if (replication.failover) throw failure('FAILOVER already in progress.');
  if (replication.upstream) throw failure('FAILOVER is not valid when server is a replica.');
  if (replication.feeds.all.length === 0) throw failure('FAILOVER requires connected replicas.');
  if (plan.isForced && (!target || plan.timeoutMs === 0))
    throw failure('FAILOVER with force option requires both a timeout and target HOST and IP.');
  if (target) {
    const feed = replication.feeds.all.find((one) => isAt(one, target));
    if (!feed) throw failure('FAILOVER target HOST and PORT is not a replica.');
    if (feed.state !== 'online') throw failure('FAILOVER target replica is not online.');
  }
  replication.failover = new Failover(engine, plan);
  reply.ok();
};

const SYNCING: readonly Flag[] = ['admin', 'noscript', 'no_async_loading', 'no_multi'];
const CHANGING_ROLE: readonly Flag[] = ['admin', 'noscript', 'stale'];
const following = { arity: 3, flags: [...CHANGING_ROLE, 'no_async_loading'] as const };

export const replication: Family = {
  group: 'server',
  commands: [
    command('REPLICAOF (host port)|(NO ONE)', following, replicaOf),
    command('SLAVEOF (host port)|(NO ONE)', following, replicaOf),
    command('ROLE', { arity: 1, flags: [...SESSION, 'fast'], categories: ['admin', 'dangerous'] }, role),
    command(
      'FAILOVER [TO host port [FORCE]] [ABORT] [TIMEOUT ms]',
      { arity: -1, flags: CHANGING_ROLE },
      failover,
    ),
    command('WAIT replicas ms', { arity: 3, flags: [], categories: ['connection'] }, wait),
    command(
      'WAITAOF local replicas ms',
      { arity: 4, flags: ['noscript'], categories: ['connection'] },
      waitForAof,
    ),
    command('REPLCONF [(option value)...]', { arity: -1, flags: [...ADMIN, 'allow_busy'] }, replconf),
    command('PSYNC id offset [FAILOVER]', { arity: -3, flags: SYNCING }, sync),
    command('SYNC', { arity: 1, flags: SYNCING }, sync),
  ],
};
