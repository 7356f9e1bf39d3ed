import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { hasServer, type ServerKind } from '../support/real-servers.ts';
import { contentsOf } from './contents.ts';
import { load, save, startEngine, startReal } from './support.ts';

const FOLDER = process.env.REDSTART_RDB_SAMPLES;
const NAMES = (FOLDER ? readdirSync(FOLDER, { recursive: true, encoding: 'utf8' }) : []).filter((name) =>
  name.endsWith('.rdb'),
);

/** A file's name says if it holds something that the engine lacks. */
const CAUSES: [name: RegExp, cause: RegExp][] = [
  [/module/, /module type \w/],
  [/hfe|field-ttl/, /key ".*".*hash fields with a TTL/],
];

function readerOf(file: Buffer): ServerKind {
  const header = file.toString('latin1', 0, 9);
  if (header.startsWith('VALKEY')) return 'Valkey 9';
  return header > 'REDIS0011' ? 'Redis 8' : 'Redis 7.2';
}

/** A real server repeats the length that a file states for a stream, even if that is wrong. The engine counts. */
function withTrueLength(json: string): string {
  const [deadline, value] = JSON.parse(json);
  if (Array.isArray(value?.entries)) value.length = value.entries.length;
  return JSON.stringify([deadline, value]);
}

const causeOf = (name: string) => CAUSES.find(([pattern]) => pattern.test(name))?.[1];

describe('RDB files from elsewhere', () => {
  it('are in the folder that REDSTART_RDB_SAMPLES names', ({ skip }) => {
    skip(!FOLDER, 'Set REDSTART_RDB_SAMPLES to a folder of .rdb files to check them');
    expect(NAMES).not.toEqual([]);
  });

  it.each(NAMES.filter(causeOf))('%s is refused', (name) => {
    expect(() => load(startEngine(), readFileSync(join(FOLDER!, name)))).toThrow(causeOf(name));
  });

  it.for(NAMES.filter((name) => !causeOf(name)))('%s loads as in a real server', async (name, { skip }) => {
    const file = readFileSync(join(FOLDER!, name));
    const ours = startEngine();
    skip(!hasServer(readerOf(file)), `${readerOf(file)} is not installed`);
    const expected = await contentsOf((await startReal(readerOf(file), file)).call);
    for (const [key, json] of Object.entries(expected)) expected[key] = withTrueLength(json);
    load(ours, file, { chunkBytes: 7 });
    expect(await contentsOf(ours.call)).toEqual(expected);
    expect(await contentsOf((await startReal(readerOf(file), save(ours))).call)).toEqual(expected);
  });
});
