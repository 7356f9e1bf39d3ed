import { hasServer, SERVER_KINDS } from './real-servers.ts';

/** Names the servers whose tests are skipped, before the run and again under its summary. */
export default function reportServers() {
  const missing = SERVER_KINDS.filter((kind) => !hasServer(kind)).join(', ');
  if (!missing) return undefined;
  if (process.env.REDSTART_REQUIRE_SERVERS) throw new Error(`Required servers are not installed: ${missing}`);
  const report = () =>
    console.warn(`Skipped: the tests against ${missing}. No such server is under .servers/ or on PATH.`);
  report();
  return report;
}
