import type { Entry } from '../../keyspace/entry.ts';

/** The longest that a record can tell from a clock that stepped back: 2^30 hundredths of a second, or 124 days. */
const LONGEST_IDLE_SECONDS = Math.floor(2 ** 30 / 100);

/** Gives a key the record of use that it had elsewhere, if that is of the kind that eviction goes by here. */
export function restoreUse(
  entry: Entry,
  idleSeconds: number | undefined,
  frequency: number | undefined,
): void {
  const { access } = entry.db.keyspace;
  if (access.countsUses) {
    if (frequency !== undefined) entry.access = access.withFrequency(frequency);
  } else if (idleSeconds !== undefined) {
    entry.access = access.withIdleMs(Math.min(idleSeconds, LONGEST_IDLE_SECONDS) * 1000);
  }
}
