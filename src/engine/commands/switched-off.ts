/** What Redis can do and the engine cannot. Each command answers as in a Redis that has it switched off. */
import { failure } from '../errors.ts';
import { ADMIN, ALWAYS, command, container } from './command.ts';
import type { CommandSpec, Declaration, Family, Flag, Handler } from './command.ts';

const needsCluster: Handler = () => {
  throw failure('This instance has cluster support disabled');
};

function clusterCommands(flags: readonly Flag[], arities: Record<string, number>): Declaration[] {
  return Object.entries(arities).map(([syntax, arity]) => command(syntax, { arity, flags }, needsCluster));
}

function clusterMode(name: string, flags: readonly Flag[]): Declaration {
  return command(name, { arity: 1, flags, categories: ['connection'] }, needsCluster);
}

export const cluster: Family = {
  group: 'cluster',
  commands: [
    clusterMode('ASKING', ['fast']),
    clusterMode('READONLY', [...ALWAYS, 'fast']),
    clusterMode('READWRITE', [...ALWAYS, 'fast']),

    container('CLUSTER', [
      ...clusterCommands(ALWAYS, { HELP: 2, SHARDS: 2, SLOTS: 2 }),
      ...clusterCommands(['stale'], {
        'COUNTKEYSINSLOT slot': 3,
        'GETKEYSINSLOT slot count': 4,
        INFO: 2,
        'KEYSLOT key': 3,
        LINKS: 2,
        MYID: 2,
        MYSHARDID: 2,
        NODES: 2,
      }),
      ...clusterCommands(['admin', 'stale'], {
        'COUNT-FAILURE-REPORTS node-id': 3,
        'REPLICAS node-id': 3,
        'SLAVES node-id': 3,
      }),
      ...clusterCommands(['admin', 'noscript', 'stale'], { 'RESET [HARD|SOFT]': -2 }),
      ...clusterCommands(['admin', 'stale', 'no_async_loading'], {
        'ADDSLOTS slot...': -3,
        'ADDSLOTSRANGE (start end)...': -4,
        BUMPEPOCH: 2,
        'DELSLOTS slot...': -3,
        'DELSLOTSRANGE (start end)...': -4,
        'FAILOVER [FORCE|TAKEOVER]': -2,
        FLUSHSLOTS: 2,
        'FORGET node-id': 3,
        'MEET ip port [bus-port]': -4,
        'REPLICATE node-id': 3,
        SAVECONFIG: 2,
        'SET-CONFIG-EPOCH epoch': 3,
        'SETSLOT slot (IMPORTING node-id|MIGRATING node-id|NODE node-id|STABLE)': -4,
      }),
    ]),
  ],
};

/** One that is refused before permissions are checked, and before it could be queued. */
function disabled(name: string, syntax: string, spec: CommandSpec): Declaration {
  const refusal = `${name} command not allowed. If the enable-${name.toLowerCase()}-command option is set to "local", you can run it from a local connection, otherwise you need to set this option in the configuration file, and then restart the server.`;
  return command(syntax, { ...spec, refusal }, () => {
    throw failure(refusal);
  });
}

const MODULE_CHANGE: readonly Flag[] = ['admin', 'noscript', 'no_async_loading'];

export const switchedOff: readonly Declaration[] = [
  disabled('DEBUG', 'DEBUG subcommand [argument...]', { arity: -2, flags: ADMIN }),

  container('MODULE', [
    command('LIST', { arity: 2, flags: ['admin', 'noscript'] }, (_ctx, _args, reply) => reply.array(0)),
    disabled('MODULE', 'LOAD path [argument...]', { arity: -3, flags: MODULE_CHANGE }),
    disabled('MODULE', 'LOADEX path [(CONFIG name value)...] [ARGS argument...]', {
      arity: -3,
      flags: MODULE_CHANGE,
    }),
    disabled('MODULE', 'UNLOAD name', { arity: 3, flags: MODULE_CHANGE }),
  ]),
];
