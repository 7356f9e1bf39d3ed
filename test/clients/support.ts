import { afterAll, beforeAll, beforeEach } from 'vitest';
import { serve } from '../../src/server/index.ts';

export const PASSWORD = 'correct-horse';
export const EVERY_BYTE = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));

/** Runs our server for the length of a test file, and empties it before each test. */
export function useServer(password?: string): { port: number } {
  const address = { port: 0 };
  let server: Awaited<ReturnType<typeof serve>>;
  beforeAll(async () => {
    server = await serve({ port: 0, config: password ? { requirepass: password } : {} });
    address.port = server.port;
  });
  beforeEach(async () => {
    await server.store.call('FLUSHALL');
  });
  afterAll(() => server.close());
  return address;
}

/** Whether to skip a program's tests. Says so when it is missing, or fails where all must be there. */
export function isMissing(program: string, found: boolean): boolean {
  if (found) return false;
  if (process.env.REDSTART_REQUIRE_SERVERS) throw new Error(`Required, but not installed: ${program}`);
  process.stderr.write(`Skipped: the tests with ${program}, which is not installed.\n`);
  return true;
}
