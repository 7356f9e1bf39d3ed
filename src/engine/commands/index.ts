import { scripting } from '../scripting/commands.ts';
import { connection } from './connection.ts';
import { databases } from './databases.ts';
import { hashes } from './hashes.ts';
import { keys } from './keys.ts';
import { lists } from './lists.ts';
import { pubsub } from './pubsub.ts';
import { server } from './server.ts';
import { sets } from './sets.ts';
import { sortedSets } from './sorted-sets.ts';
import { strings } from './strings.ts';
import { CommandTable } from './table.ts';
import { transactions } from './transactions.ts';

export const COMMANDS: CommandTable = new CommandTable([
  strings,
  hashes,
  lists,
  sets,
  sortedSets,
  keys,
  databases,
  transactions,
  pubsub,
  scripting,
  connection,
  server,
]);
