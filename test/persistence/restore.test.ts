import { describe, expect, it } from 'vitest';
import { bytesOf, startEngine, withChecksum } from './support.ts';

const NOW_MS = 1_800_000_000_000;
const payloadOf = (value: string, version = 10) =>
  withChecksum(bytesOf(value + String.fromCharCode(version, 0)));
const resp = (...words: string[]) =>
  `*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join('')}`;

describe('RESTORE', () => {
  it('journals an absolute time, a payload that Redis 7.0 takes, and a deletion as one', async () => {
    const { engine, call } = startEngine({}, NOW_MS);
    let journal = '';
    engine.journal.follow((commands) => (journal += commands.text()));
    await call('RESTORE', 'key', 500, payloadOf('\x00\x01a', 80), 'IDLETIME', 7);
    await call('RESTORE', 'other', 1, payloadOf('\x00\x01a'), 'ABSTTL');
    await call('RESTORE', 'key', 1, payloadOf('\x00\x01a'), 'ABSTTL', 'REPLACE');
    const payload = payloadOf('\x00\x01a').toString('latin1');
    expect(journal).toBe(
      resp('SELECT', '0') +
        resp('RESTORE', 'key', String(NOW_MS + 500), payload, 'REPLACE', 'ABSTTL', 'IDLETIME', '7') +
        resp('DEL', 'key'),
    );
  });

  it.each([
    ['Bad data format', 0, payloadOf('\x02\x00')],
    ['Bad data format', 0, payloadOf(`\x01\x81${'\xff'.repeat(8)}\x01a`)],
    ['version or checksum', 0, payloadOf('\x00\x01a', 15)],
    ['invalid expire time', '9223372036854775807', payloadOf('\x00\x01a')],
  ])('keeps the key that it was to replace after "%s"', async (message, ttl, payload) => {
    const { call } = startEngine();
    await call('SET', 'key', 'kept');
    await expect(call('RESTORE', 'key', ttl, payload, 'REPLACE')).rejects.toThrow(message);
    expect(await call('GET', 'key')).toBe('kept');
  });

  it('bounds what a payload may expand to', async () => {
    const { call } = startEngine();
    await call('RPUSH', 'list', ...Array.from({ length: 30 }, () => 'a'.repeat(100_000)));
    const payload = (await call('DUMP', 'list')) as string;
    await call('CONFIG', 'SET', 'proto-max-bulk-len', '1mb');
    await expect(call('RESTORE', 'copy', 0, payload)).rejects.toThrow(
      'expands by more than proto-max-bulk-len',
    );
  });
});

it('refuses MIGRATE, and says what to use', async () => {
  const { call } = startEngine();
  await call('SET', 'key', 'kept');
  await expect(call('MIGRATE', '127.0.0.1', 1, 'key', 0, 100)).rejects.toThrow(/DUMP.*RESTORE/);
  expect(await call('GET', 'key')).toBe('kept');
});
