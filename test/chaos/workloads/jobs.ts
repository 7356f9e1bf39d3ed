// Every process adds jobs and works on them. Each job whose add was acknowledged must run to its end.

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Store } from '../../../src/index.ts';
import { tolerate, type Workload } from '../workload.ts';

type Event = { acknowledged: string[] } | { ran: string };

const AT_ONCE = 10;
const ENOUGH_JOBS = 1000;

/** A killed worker costs its jobs an attempt, and none should run out of them. */
const queueOf = (store: Store) =>
  store.queue<{ label: string; failsFirst: boolean }>('mail', { attempts: 100, backoff: 20, lease: 1000 });

export default {
  keys: ['rs:queue:{mail}'],

  judge(store) {
    const acknowledged: string[] = [];
    const ran = new Set<string>();
    let runs = 0;
    return {
      hear(event) {
        if ('acknowledged' in event) return void acknowledged.push(...event.acknowledged);
        ran.add(event.ran);
        runs++;
      },
      hasSeenEnough: () => acknowledged.length >= ENOUGH_JOBS,
      async isSettled() {
        const { waiting, delayed, active } = await queueOf(store).counts();
        return waiting + delayed + active === 0;
      },
      async conclude() {
        const lost = acknowledged.filter((label) => !ran.has(label));
        assert.equal(lost.length, 0, `${lost.length} acknowledged jobs never ran, such as ${lost[0]}`);
        assert.deepEqual(await queueOf(store).counts(), { waiting: 0, delayed: 0, active: 0, dead: 0 });
        return { acknowledged: acknowledged.length, ran: ran.size, ranAgain: runs - ran.size };
      },
    };
  },

  async play({ store, name, record, calm }) {
    const queue = queueOf(store);
    queue.work(
      async ({ data, attempt }) => {
        if (data.failsFirst && attempt === 1) throw new Error('As planned');
        await sleep(5);
        record({ ran: data.label });
      },
      { concurrency: 20 },
    );
    const add = async (number: number) => {
      const label = `${name}:${number}`;
      const options = {
        id: number % 2 ? label : undefined,
        delay: number % 7 ? 0 : 200,
        priority: number % 3,
      };
      const id = await queue.add({ label, failsFirst: number % 11 === 0 }, options).catch(tolerate());
      return id === undefined ? [] : [label];
    };
    for (let next = 0; !calm.aborted; next += AT_ONCE) {
      const labels = await Promise.all(Array.from({ length: AT_ONCE }, (_, index) => add(next + index)));
      const acknowledged = labels.flat();
      // Any record counts as a sign that the queue works.
      if (acknowledged.length > 0) record({ acknowledged });
      await sleep(100);
    }
  },
} satisfies Workload<Event>;
