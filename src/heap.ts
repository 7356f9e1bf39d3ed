/** What the limits that protect the host process need to know of V8's heap. */
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

let collector: typeof globalThis.gc;
let capacityBytes: number | undefined;

export function heapUsedBytes(): number {
  return getHeapStatistics().used_heap_size;
}

/** The value of the last such flag that Node was started with. */
function flagBytes(name: string): number | undefined {
  const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ').replaceAll('_', '-');
  const last = [...flags.matchAll(new RegExp(`--${name}[= ](\\d+)`, 'g'))].at(-1);
  return Number(last?.[1]) * 2 ** 20 || undefined;
}

/**
 * How much lasting data the heap can hold. The limit that V8 reports includes the space for new objects, which is a
 * small share of it unless one of the two was sized by hand.
 */
export function heapCapacityBytes(): number {
  return (capacityBytes ??= Math.min(
    getHeapStatistics().heap_size_limit - 3 * (flagBytes('max-semi-space-size') ?? 0),
    flagBytes('max-old-space-size') ??
      (process.getBuiltinModule('node:worker_threads').resourceLimits.maxOldGenerationSizeMb ?? Infinity) *
        2 ** 20,
  ));
}

/** Only a collection tells garbage from live data, and this is Node's one synchronous way to ask for it. */
export function collectGarbage(objects: 'new' | 'all'): void {
  collector ??= globalThis.gc;
  if (!collector) {
    setFlagsFromString('--expose-gc');
    collector = runInNewContext('gc') as NonNullable<typeof collector>;
    setFlagsFromString('--no-expose-gc');
  }
  if (objects === 'new') collector({ type: 'minor' });
  else collector();
}
