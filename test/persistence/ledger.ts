/** Numbered changes that each touch several keys, so that a lost, split, repeated or reordered one shows. */
import { expect } from 'vitest';
import type { Call } from './support.ts';

const SLOTS = 400;

export const LEDGER_SCRIPT = `
  local n = redis.call('INCR', 'count')
  redis.call('SET', 'slot:' .. n % ${SLOTS}, n .. string.rep('.', n % 700))
  redis.call('SELECT', 3)
  redis.call('RPUSH', 'numbers', n)
  return n`;

export const LEDGER_TRANSACTION = [
  ['MULTI'],
  ['INCR', 'debit'],
  ['APPEND', 'marks', 'x'],
  ['DECR', 'credit'],
  ['EXEC'],
];

/** Checks that the data is that of some number of whole scripts and transactions, and gives those numbers. */
export async function auditLedger(call: Call): Promise<{ scripts: number; transactions: number }> {
  const [scripts, transactions, credit] = ((await call('MGET', 'count', 'debit', 'credit')) as string[]).map(
    Number,
  );
  expect([credit + transactions, await call('STRLEN', 'marks')]).toEqual([0, transactions]);
  const latest = Array.from({ length: Math.min(scripts, SLOTS) }, (_, age) => scripts - age);
  const slots = (await call('MGET', 'none', ...latest.map((n) => `slot:${n % SLOTS}`))) as string[];
  expect(latest.filter((n, at) => slots[at + 1] !== n + '.'.repeat(n % 700))).toEqual([]);
  await call('SELECT', 3);
  const numbers = (await call('LRANGE', 'numbers', 0, -1)) as string[];
  await call('SELECT', 0);
  expect([numbers.length, numbers.findIndex((n, at) => n !== String(at + 1))]).toEqual([scripts, -1]);
  return { scripts, transactions };
}
