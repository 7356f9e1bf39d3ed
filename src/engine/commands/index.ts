import { scripting } from '../scripting/commands.ts';
import { acl } from './acl.ts';
import { bitmaps } from './bitmaps.ts';
import { bloom } from './bloom.ts';
import { connection } from './connection.ts';
import { databases } from './databases.ts';
import { diagnostics } from './diagnostics.ts';
import { dump } from './dump.ts';
import { geo } from './geo.ts';
import { hashes } from './hashes.ts';
import { hyperloglog } from './hyperloglog.ts';
import { keys } from './keys.ts';
import { lists } from './lists.ts';
import { persistence } from './persistence.ts';
import { pubsub } from './pubsub.ts';
import { replication } from './replication.ts';
import { server } from './server.ts';
import { sets } from './sets.ts';
import { sort } from './sort.ts';
import { sortedSets } from './sorted-sets.ts';
import { streams } from './streams.ts';
import { strings } from './strings.ts';
import { cluster } from './switched-off.ts';
import { CommandTable } from './table.ts';
import { transactions } from './transactions.ts';

export const COMMANDS: CommandTable = new CommandTable([
  strings,
  hashes,
  lists,
  sets,
  sortedSets,
  streams,
  bitmaps,
  hyperloglog,
  geo,
  bloom,
  keys,
  sort,
  dump,
  databases,
  transactions,
  pubsub,
  scripting,
  connection,
  server,
  persistence,
  replication,
  acl,
  diagnostics,
  cluster,
]);
