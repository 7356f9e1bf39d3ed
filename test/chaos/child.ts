// One process of a fault run. The first line on its input means calm, and the end of its input means close.

import { once } from 'node:events';
import { open } from 'redstart';
import type { Workload } from './workload.ts';

export interface Orders {
  url: string;
  replicas: number;
  seat: number;
  name: string;
  /** By workload. */
  briefs: [string, unknown][];
}

const { url, replicas, seat, name, briefs } = JSON.parse(process.argv[2]) as Orders;
// Node writes to a pipe synchronously, so a kill loses nothing that was recorded.
const tell = (to: string, event?: unknown) => void process.stdout.write(`${JSON.stringify([to, event])}\n`);

const calm = new AbortController();
const inputEnded = once(
  process.stdin.once('data', () => calm.abort()),
  'end',
).then(() => {
  // The parent is gone.
  if (!calm.signal.aborted) process.exit(1);
});
const logger = { warn() {}, error: (message: string) => tell('logged', message) };
const store = await open(url, { replicas, logger, requireServer: false });
const loading = briefs.map(([title]) => import(`./workloads/${title}.ts`));
const played = briefs.map(async ([title, brief], index) => {
  const workload = (await loading[index]).default as Workload<unknown, unknown>;
  await workload.play({ store, seat, name, brief, calm: calm.signal, record: (event) => tell(title, event) });
});
// On a busy machine, a short run could otherwise be over before a workload has loaded.
await Promise.all(loading);
tell('started');
await Promise.all(played);
tell('played');
await inputEnded;
await store.close();
