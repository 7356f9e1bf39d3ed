/** Engines and real servers behind one way of calling, in which every string is text: a character for each byte. */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { ConfigInput } from '../../src/engine/config/config.ts';
import { Crc64 } from '../../src/engine/persistence/rdb/crc64.ts';
import { RdbReader, type RdbReaderOptions } from '../../src/engine/persistence/rdb/reader.ts';
import type { Preamble } from '../../src/engine/persistence/snapshot/preamble.ts';
import type { Snapshot } from '../../src/engine/persistence/snapshot/snapshot.ts';
import { Snapshots } from '../../src/engine/persistence/snapshot/snapshots.ts';
import { Slice } from '../../src/bytes/slice.ts';
import { manualClock } from '../../src/testing/index.ts';
import { embeddedEngine } from '../support/embedded-engine.ts';
import { startRealServer, type ServerKind } from '../support/real-servers.ts';
import { RespClient } from '../support/resp-client.ts';

export const ROUNDS_FACTOR = Number(process.env.REDSTART_FUZZ_ROUNDS ?? 1);
export const FIRST_SEED = Number(process.env.REDSTART_FUZZ_SEED ?? 1);
/** Only for a hang. Beside the browser tests on two cores, a run takes eight times as long as it does alone. */
export const FUZZ_TIMEOUT_MS = 180_000 * Math.max(1, ROUNDS_FACTOR);

export type Word = string | number | Uint8Array;
export type Call = (...command: Word[]) => Promise<unknown>;

function asText(reply: unknown): unknown {
  if (Array.isArray(reply)) return reply.map(asText);
  if (typeof reply === 'bigint') return Number(reply);
  return Buffer.isBuffer(reply) ? reply.toString('latin1') : reply;
}

export function bytesOf(text: unknown): Buffer {
  return Buffer.from(text as string, 'latin1');
}

export function startEngine(config?: ConfigInput, nowMs = Date.now()) {
  const { engine, backend, clock } = embeddedEngine(config, manualClock(nowMs));
  const call: Call = async (...command) =>
    asText(await backend.callBytes(command.map((word) => (typeof word === 'string' ? bytesOf(word) : word))));
  return {
    engine,
    keyspace: engine.keyspace,
    clock,
    call,
    snapshots: new Snapshots(engine.keyspace, engine.chores),
  };
}

export type TestEngine = ReturnType<typeof startEngine>;

/** Writes a file that is removed when the test ends. */
export function temporaryFile(bytes: Buffer): { dir: string; path: string } {
  const dir = mkdtempSync(join(tmpdir(), 'redstart-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  writeFileSync(join(dir, 'dump.rdb'), bytes);
  return { dir, path: join(dir, 'dump.rdb') };
}

/** A server that checks all that it loads in depth, and is stopped when the test ends. */
export async function startReal(kind: ServerKind, file?: Buffer) {
  const dir = file && temporaryFile(file).dir;
  const args = ['--sanitize-dump-payload', 'yes', ...(dir ? ['--dir', dir] : [])];
  const server = await startRealServer(kind, { args });
  const client = await RespClient.connect(server.port);
  onTestFinished(() => {
    client.close();
    return server.stop();
  });
  const call: Call = (...command) => client.value(...command);
  return {
    call,
    async save() {
      await call('SAVE');
      return readFileSync(join(dir ?? server.dir, 'dump.rdb'));
    },
  };
}

export function drain(snapshot: Snapshot, chunks: Buffer[] = []): Buffer {
  for (let chunk = snapshot.step(); chunk; chunk = snapshot.step()) chunks.push(chunk);
  return Buffer.concat(chunks);
}

export function save({ snapshots }: TestEngine, preamble?: Preamble): Buffer {
  return drain(snapshots.beginNow(preamble)!);
}

export function load(
  { keyspace }: TestEngine,
  file: Buffer,
  { chunkBytes = 65_536, ...options }: Partial<RdbReaderOptions> & { chunkBytes?: number } = {},
): RdbReader {
  const reader = new RdbReader(keyspace, { onLibrary() {}, ...options });
  for (let at = 0; at < file.length; at += chunkBytes) {
    reader.feed(file.subarray(at, at + chunkBytes));
    while (reader.step() === 'busy');
  }
  reader.end();
  return reader;
}

export function withChecksum(bytes: Buffer): Buffer {
  return Buffer.concat([bytes, new Crc64().update(Slice.of(bytes)).digest()]);
}

/** The bytes that stay in use once every key has been deleted and all background work is done. */
export async function bytesLeftOver({ engine, keyspace, call }: TestEngine): Promise<number> {
  for (const { index, size } of keyspace.databases) {
    if (size === 0) continue;
    await call('SELECT', index);
    for (const key of (await call('KEYS', '*')) as string[]) await call('DEL', key);
  }
  await call('SELECT', 0);
  while (keyspace.snapshot || keyspace.boxes.pendingCount > 0) engine.chores.step();
  const tableBytes = [...keyspace.databases, keyspace.drafts].reduce((sum, db) => sum + db.table.byteSize, 0);
  return keyspace.arena.usedBytes - tableBytes + keyspace.boxes.overheadBytes;
}
