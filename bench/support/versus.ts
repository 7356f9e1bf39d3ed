import { compare, isSelected, ROUND_MS, type Row } from './compare.ts';
import { ask, benchmarkRate, OURS, start, type Contender, type Words } from './pipe.ts';

export const PEERS = ['Redis 8', 'Valkey 9'] as const;

const SHORTEST_TRIAL_S = 0.005;

export interface Load extends Row {
  /** redis-benchmark's arguments, apart from the address and `-n`. */
  args: Words;
  /** Fills an empty server. */
  prepare?: (server: Contender) => Promise<unknown>;
  /** Runs before each round, for a load that uses up its data. */
  refill?: (server: Contender, requests: number) => Promise<unknown>;
  /** Requests that take long need a small first trial. */
  trialRequests?: number;
}

/** Runs each load under redis-benchmark on our server and on both peers, with the same number of requests. */
export async function compareServers(loads: readonly Load[]): Promise<void> {
  const chosen = loads.filter(({ job }) => isSelected(job));
  if (chosen.length === 0) return;
  const servers = await Promise.all([OURS, ...PEERS].map((name) => start(name as typeof OURS)));
  try {
    for (const { args, prepare, refill, trialRequests = 20_000, ...row } of chosen) {
      for (const server of servers) {
        await ask(server, 'FLUSHALL');
        await prepare?.(server);
      }
      let requests = trialRequests;
      const [ours, ...peers] = servers.map((server) => async () => {
        await refill?.(server, requests);
        return benchmarkRate(server, ['-n', requests, ...args]);
      });
      let trialRate = await peers[0]();
      // redis-benchmark counts whole milliseconds, so a trial that ends too soon gives no rate.
      while (!(requests / trialRate > SHORTEST_TRIAL_S)) {
        requests *= 4;
        trialRate = await peers[0]();
      }
      requests = Math.max(trialRequests, Math.round((trialRate * ROUND_MS) / 1000));
      await compare({
        ...row,
        ours,
        peers: Object.fromEntries(PEERS.map((name, index) => [name, peers[index]])),
      });
    }
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
  }
}
