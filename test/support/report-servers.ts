import { lendGroups } from './groups.ts';
import { hasServer, SERVER_KINDS } from './real-servers.ts';

/** Names the servers whose tests are skipped, before the run and again under its summary, and lends groups. */
export default async function setUpServers() {
  const missing = SERVER_KINDS.filter((kind) => !hasServer(kind)).join(', ');
  if (missing && process.env.REDSTART_REQUIRE_SERVERS) {
    throw new Error(`Required servers are not installed: ${missing}`);
  }
  const report = () => {
    if (missing)
      console.warn(`Skipped: the tests against ${missing}. No such server is under .servers/ or on PATH.`);
  };
  report();
  const stopGroups = await lendGroups();
  return async () => {
    await stopGroups();
    report();
  };
}
