import { FlowProducer, Queue, QueueEvents, Worker, type Processor } from 'bullmq';
import { expect, it, onTestFinished, vi } from 'vitest';
import { RespClient } from '../support/resp-client.ts';
import { useServer } from './support.ts';

const server = useServer();
const PATIENCE = { timeout: 20_000 };

const options = () => ({ connection: { host: '127.0.0.1', port: server.port } });

function closed<Resource extends { close(): Promise<void> }>(resource: Resource) {
  onTestFinished(() => resource.close());
  return resource;
}

async function setUp(name: string, processor: Processor, workerOptions = {}) {
  const queue = closed(new Queue(name, options()));
  const events = closed(new QueueEvents(name, { ...options(), lastEventId: '0' }));
  await events.waitUntilReady();
  const startWorker = () => closed(new Worker(name, processor, { ...options(), ...workerOptions }));
  return { queue, events, startWorker };
}

it('runs each of many jobs once, across workers', async () => {
  const done: number[] = [];
  const { queue, startWorker } = await setUp('many', async ({ data }) => done.push(data.id), {
    concurrency: 10,
  });
  startWorker();
  startWorker();
  const ids = Array.from({ length: 500 }, (_, id) => id);
  await queue.addBulk(ids.map((id) => ({ name: 'count', data: { id } })));
  await vi.waitFor(async () => expect(await queue.getCompletedCount()).toBe(500), PATIENCE);
  expect(done.toSorted((left, right) => left - right)).toEqual(ids);
});

it('keeps priorities and delays', async () => {
  const order: string[] = [];
  const { queue, events, startWorker } = await setUp('order', async ({ name }) => order.push(name));
  await queue.add('low', {}, { priority: 9 });
  await queue.add('high', {}, { priority: 1 });
  const delayed = await queue.add('delayed', {}, { delay: 300, priority: 20 });
  startWorker();
  await delayed.waitUntilFinished(events);
  expect(order).toEqual(['high', 'low', 'delayed']);
  expect((await queue.getJob(delayed.id!))!.processedOn).toBeGreaterThanOrEqual(delayed.timestamp + 300);
});

it('retries with backoff, and keeps a job that ran out of attempts', async () => {
  const { queue, events, startWorker } = await setUp('retries', async ({ attemptsMade, data }) => {
    if (attemptsMade < data.failures) throw new Error(`failure ${attemptsMade + 1}`);
    return 'héllo';
  });
  startWorker();
  const retrying = { attempts: 3, backoff: { type: 'exponential', delay: 20 } };
  const recovers = await queue.add('recovers', { failures: 2 }, retrying);
  expect(await recovers.waitUntilFinished(events)).toBe('héllo');
  const fails = await queue.add('fails', { failures: 3 }, retrying);
  await expect(fails.waitUntilFinished(events)).rejects.toThrow('failure 3');
  expect((await queue.getFailed()).map(({ name, attemptsMade }) => [name, attemptsMade])).toEqual([
    ['fails', 3],
  ]);
});

it('runs a flow from its leaves up', async () => {
  const { events, startWorker } = await setUp('flow', async (job) =>
    Object.values<number>(await job.getChildrenValues()).reduce((sum, value) => sum + value, job.data.value),
  );
  startWorker();
  const node = (value: number, ...children: object[]) => ({
    name: 'sum',
    queueName: 'flow',
    data: { value },
    children,
  });
  const { job } = await closed(new FlowProducer(options())).add(
    node(1, node(20, node(300), node(4000)), node(50_000)),
  );
  expect(await job.waitUntilFinished(events)).toBe(54_321);
});

it('repeats a scheduled job, and leaves no key behind when the queue is obliterated', async () => {
  let runs = 0;
  const { queue, startWorker } = await setUp('repeats', async () => runs++);
  const worker = startWorker();
  await queue.upsertJobScheduler('tick', { every: 50, limit: 3 });
  await vi.waitFor(() => expect(runs).toBe(3), PATIENCE);
  await worker.close();
  await queue.obliterate({ force: true });
  const client = await RespClient.connect(server.port);
  expect(await client.value('KEYS', 'bull:repeats:*')).toEqual([]);
});
