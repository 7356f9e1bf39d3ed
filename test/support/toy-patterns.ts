// The smallest patterns that stand on the shared pieces in core, to try those pieces with.

import { randomUUID } from 'node:crypto';
import { DUE_LUA, sweepWhenDue } from '../../src/core/due.ts';
import { RedstartError } from '../../src/core/errors.ts';
import { channelName, hashId } from '../../src/core/keys.ts';
import { Library } from '../../src/core/script.ts';
import { WAKE_LUA, type Attempt } from '../../src/core/wakeups.ts';
import { Store } from '../../src/store.ts';

const asNumber = { reply: Number };
const library = new Library([WAKE_LUA, DUE_LUA], { irreplaceable: true });

const PAY = {
  keys: ['book'],
  args: { id: 'string' },
  repeatable: true,
  lua: `
    local before = call('HGET', book, id)
    if before then return before + 0 end
    local number = call('HINCRBY', book, 'count', 1)
    call('HSET', book, id, number)
    return number`,
} as const;
const pay = library.script(PAY);
const payConfirmed = library.script({ ...PAY, confirmed: true });
const count = library.script({
  keys: ['book'],
  readOnly: true,
  lua: `return call('HGET', book, 'count') or 0`,
});

/** Numbers each payment once, as a stock does its orders. */
export function ledger(store: Store, name = 'a') {
  const { scripts } = Store.contextOf(store);
  const book = `rs:ledger:{${name}}`;
  return {
    key: book,
    pay: (id: string) => scripts.run(pay, hashId(name), { book, id }, asNumber),
    payConfirmed: (id: string) => scripts.run(payConfirmed, hashId(name), { book, id }, asNumber),
    count: () => scripts.run(count, hashId(name), { book }, asNumber),
  };
}

const acquire = library.script({
  keys: ['lock'],
  args: { token: 'string', ttlMs: 'number' },
  repeatable: true,
  confirmed: true,
  lua: `
    local lease = call('HMGET', lock, 'token', 'until')
    if lease[1] and lease[1] ~= token and lease[2] + 0 > now then return lease[2] - now end
    call('HSET', lock, 'token', token, 'until', ('%d'):format(now + ttlMs))
    return 0`,
});
const release = library.script({
  keys: ['lock'],
  args: { token: 'string', channel: 'string', next_token: 'string' },
  repeatable: true,
  lua: `
    if call('HGET', lock, 'token') ~= token then return 0 end
    call('DEL', lock)
    wake(channel, next_token)
    return 1`,
});

export function mutex(store: Store, name = 'a', ttlMs = 3_600_000) {
  const { scripts, wakeups } = Store.contextOf(store);
  const [lock, channel] = [`rs:mutex:{${name}}`, channelName('rs', 'mutex', name, 0)];
  const handle = {
    key: lock,
    channel,
    attempts: 0,
    /** With `next`, wakes only the waiter that has that token. */
    release: (token: string, next = '') =>
      scripts.run(release, hashId(name), { lock, token, channel, next_token: next }, asNumber),
    acquire({
      token = randomUUID(),
      waitMs,
      signal,
    }: { token?: string; waitMs?: number; signal?: AbortSignal } = {}) {
      const attempt = async (): Promise<Attempt<string>> => {
        const leftMs = await scripts.run(acquire, hashId(name), { lock, token, ttlMs }, asNumber);
        handle.attempts++;
        return leftMs === 0 ? { done: true, result: token } : { done: false, askAgainInMs: leftMs };
      };
      const limit = waitMs
        ? { ms: waitMs, error: () => new RedstartError('TIMEOUT', 'Still held') }
        : undefined;
      return wakeups.until({ channel, token, attempt, limit, signal, abandon: () => handle.release(token) });
    },
  };
  return handle;
}

const set = library.script({
  keys: ['due'],
  args: { channel: 'string', id: 'string', delayMs: 'number' },
  confirmed: true,
  lua: 'set_due(due, channel, id, now + delayMs)',
});
const cancel = library.script({ keys: ['due'], args: { id: 'string' }, lua: 'return clear_due(due, id)' });
const ring = library.script({
  keys: ['due', 'rung'],
  repeatable: true,
  lua: `
    local ids, next_in = take_due(due, 10)
    if #ids > 0 then call('RPUSH', rung, unpack(ids)) end
    return next_in`,
});

export function alarms(store: Store) {
  const context = Store.contextOf(store);
  const { scripts } = context;
  const [due, rung, channel] = [
    'rs:alarms:{a}:due',
    'rs:alarms:{a}:rung',
    channelName('rs', 'alarms', 'a', 0),
  ];
  const handle = {
    key: due,
    sweeps: 0,
    set: (id: string, delayMs: number) => scripts.run(set, 0, { due, channel, id, delayMs }, asNumber),
    cancel: (id: string) => scripts.run(cancel, 0, { due, id }, { reply: Boolean }),
    rung: () => store.call('LRANGE', rung, 0, -1) as Promise<string[]>,
    work(signal?: AbortSignal) {
      const sweep = () => scripts.run(ring, 0, { due, rung }, asNumber).finally(() => handle.sweeps++);
      return sweepWhenDue(context, { channel, signal, sweep });
    },
  };
  return handle;
}
