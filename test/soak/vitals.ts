// Samples the process that is never killed, and the servers through it.

import { createHook } from 'node:async_hooks';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { getHeapCodeStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { Store } from '../../src/index.ts';
import { insist, type Player } from '../chaos/workload.ts';
import type { Sample } from './levels.ts';
import type { Brief } from './paced.ts';

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

function sizeOf(folder: string): number {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  return sum(names.map((name) => statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0));
}

async function sampleServers(store: Store, isEngine: boolean): Promise<Sample> {
  const infos = await Promise.all((await store.primaries()).map((primary) => primary.call('INFO')));
  const total = (field: RegExp) => sum(infos.map((info) => Number(field.exec(String(info))?.[1] ?? 0)));
  // A node gains scripts whenever a fault brings it a new pattern, so they are judged by their number. Redis 8 counts
  // both their text and Lua's heap in its total, and the engine neither.
  const scriptBytes = isEngine
    ? 0
    : total(/^used_memory_scripts:(\d+)/m) + total(/^used_memory_vm_total:(\d+)/m);
  return {
    keys: total(/^db0:keys=(\d+)/m),
    serverBytes: total(/^used_memory:(\d+)/m) - scriptBytes,
    connections: total(/^connected_clients:(\d+)/m),
  };
}

/** Every script that the store has run. A node's own count rises and falls with the slots and roles that it is given. */
function scriptsRunBy(store: Store): Set<unknown> {
  const shas = new Set();
  const { backend } = (store.constructor as typeof Store).contextOf(store);
  const callBytes = backend.callBytes.bind(backend);
  backend.callBytes = (command, ...rest) => {
    if (command[0] === 'EVALSHA') shas.add(command[1]);
    return callBytes(command, ...rest);
  };
  return shas;
}

export default {
  async play({ store, seat, brief: { sampleMs, folder }, record, calm }: Player<Sample, Brief>) {
    if (seat > 0) return;
    const scripts = scriptsRunBy(store);
    setFlagsFromString('--expose-gc');
    const collectGarbage = runInNewContext('gc') as () => void;
    // Unlike getActiveResourcesInfo, this sees timers that do not keep the process alive.
    const timers = new Set<number>();
    createHook({
      init: (id, type) => type === 'Timeout' && timers.add(id),
      destroy: (id) => void timers.delete(id),
    }).enable();
    // At the default of 64 MB, so light a load would never rewrite the file.
    if (folder) await store.call('CONFIG', 'SET', 'auto-aof-rewrite-min-size', '4mb');

    while (await sleep(sampleMs, true, { signal: calm }).catch(() => false)) {
      const servers = await insist(() => sampleServers(store, folder !== undefined));
      collectGarbage();
      const { heapUsed, arrayBuffers, rss } = process.memoryUsage();
      // V8 goes on optimising for a long time under a light load, which would hide a leak or pass for one.
      const code = getHeapCodeStatistics();
      const codeBytes = code.code_and_metadata_size + code.bytecode_and_metadata_size;
      record({
        heapBytes: heapUsed - codeBytes,
        codeBytes,
        bufferBytes: arrayBuffers,
        residentBytes: rss,
        scripts: scripts.size,
        timers: timers.size,
        descriptors: readdirSync('/dev/fd').length,
        fileBytes: folder === undefined ? undefined : sizeOf(folder),
        ...servers,
      });
    }
  },
};
