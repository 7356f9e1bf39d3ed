import { afterAll, beforeAll } from 'vitest';
import { systemClock, type Clock } from '../../../src/core/clock.ts';
import { serve } from '../../../src/server/index.ts';
import { startRealServer } from '../../support/real-servers.ts';
import { RespClient } from '../../support/resp-client.ts';

/** A server under comparison, with a RESP2 connection that stays out of the way of the test's own. */
export interface Side {
  port: number;
  control: RespClient;
  stop(): Promise<void>;
}

export interface Sides {
  ours: Side;
  theirs: Side;
}

export interface SideOptions {
  /** Neither server sweeps in the background, so an expired key stays until a command meets it. */
  lazyExpiry?: boolean;
}

const clockWithoutTimers: Clock = { ...systemClock, setTimer: () => ({ cancel() {} }) };

async function sideOf(port: number, stopServer: () => Promise<void>): Promise<Side> {
  const control = await RespClient.connect(port);
  return {
    port,
    control,
    stop() {
      control.close();
      return stopServer();
    },
  };
}

async function startRedis({ lazyExpiry }: SideOptions): Promise<Side> {
  const server = await startRealServer('Redis 7.2', {
    args: lazyExpiry ? ['--enable-debug-command', 'local'] : [],
  });
  const side = await sideOf(server.port, () => server.stop());
  if (lazyExpiry) await side.control.value('DEBUG', 'SET-ACTIVE-EXPIRE', 0);
  return side;
}

async function startOurs(options: SideOptions): Promise<Side> {
  // Redis against itself shows whether a family depends on something that Redis leaves open.
  if (process.env.REDSTART_FUZZ_SELF_CHECK) return startRedis(options);
  const server = await serve({ port: 0, clock: options.lazyExpiry ? clockWithoutTimers : systemClock });
  return sideOf(server.port, () => server.close());
}

export async function startSides(options: SideOptions = {}): Promise<Sides> {
  const [ours, theirs] = await Promise.all([startOurs(options), startRedis(options)]);
  return { ours, theirs };
}

/** Runs both servers for as long as the enclosing `describe`. */
export function useSides(options: SideOptions): Sides {
  const sides = {} as Sides;
  beforeAll(async () => {
    Object.assign(sides, await startSides(options));
  });
  afterAll(() => Promise.all([sides.ours?.stop(), sides.theirs?.stop()]));
  return sides;
}

export function onBoth<T>(sides: Sides, work: (side: Side) => Promise<T>): Promise<[ours: T, theirs: T]> {
  return Promise.all([work(sides.ours), work(sides.theirs)]);
}

/** Does `work` on an empty server with these settings, and then puts the old ones back. */
export async function withFreshState<T>(
  { port, control }: Side,
  config: Record<string, string>,
  work: (connect: (protocol: 2 | 3) => Promise<RespClient>) => Promise<T>,
): Promise<T> {
  const names = Object.keys(config);
  const previous = names.length > 0 ? ((await control.value('CONFIG', 'GET', ...names)) as string[]) : [];
  const clients: RespClient[] = [];
  await control.value('FLUSHALL');
  if (names.length > 0) await control.value('CONFIG', 'SET', ...Object.entries(config).flat());
  try {
    return await work(async (protocol) => {
      const client = await RespClient.connect(port);
      clients.push(client);
      if (config.requirepass) await client.value('AUTH', config.requirepass);
      if (protocol === 3) await client.value('HELLO', 3);
      return client;
    });
  } finally {
    for (const client of clients) client.close();
    if (names.length > 0) await control.value('CONFIG', 'SET', ...previous);
    // A subscriber or waiter that the server still counts would leak into the next run.
    await control.value('CLIENT', 'KILL', 'TYPE', 'normal');
    await control.value('CLIENT', 'KILL', 'TYPE', 'pubsub');
  }
}
