import { hasCode, invalidArgument } from '../core/errors.ts';
import type { Library, Source, Target } from './ends.ts';
import { openSource, openTarget } from './open.ts';
import { checkApart, parsePlace, routeDatabases, sameData, type Place } from './place.ts';
import type { CopyObserver, Report } from './report.ts';
import { Transfer, type Plan } from './transfer.ts';

export interface CopyOptions {
  readonly replaces: boolean;
  /** How long one command may take. */
  readonly timeoutMs: number;
  readonly observer: CopyObserver;
  readonly signal: AbortSignal;
}

/** Copies and compares. The report is filled as it goes, so it also says how far a copy that rejects had come. */
export async function copy(
  fromText: string,
  toText: string,
  report: Report,
  options: CopyOptions,
): Promise<void> {
  const { replaces, timeoutMs, observer, signal } = options;
  const [from, to] = [parsePlace('FROM', fromText), parsePlace('TO', toText)];
  report.from = from.label;
  report.to = to.label;
  checkApart(from, to);
  const warn = (message: string): void => observer.onWarning(message);
  const settings = { timeoutMs, logger: { warn, error: warn } };
  const source = await openSource(from, settings, signal);
  try {
    const target = await openTarget(to, settings, replaces);
    try {
      await new Transfer(await planCopy(from, to, source, target, warn), report, observer, signal).run();
    } finally {
      await target.close();
    }
  } finally {
    await source.close();
  }
}

/** Makes every refusal that can be made before anything is written. */
async function planCopy(
  from: Place,
  to: Place,
  source: Source,
  target: Target,
  warn: (message: string) => void,
): Promise<Plan> {
  const counts = await source.keyCounts();
  const routes = routeDatabases(
    from,
    to,
    [...counts.keys()].sort((one, other) => one - other),
  );
  const isOneServer = source.identities.some((identity) => target.identities.includes(identity));
  const staysInPlace = routes.size === 0 || [...routes.values()].some((database) => routes.has(database));
  if (isOneServer && (staysInPlace || from.database === undefined)) throw sameData();
  for (const database of routes.values()) {
    await target.requireDatabase(database).catch((error: unknown) => {
      if (!hasCode(error, 'MISCONFIGURED') && !hasCode(error, 'COMMAND_FAILED')) throw error;
      const advice =
        from.kind === 'server' ? ` To copy one database, name it: ${from.label}/${database}` : '';
      throw invalidArgument(
        `${from.label} has keys in database ${database}, and ${to.label} has no such database. Nothing was copied.${advice}`,
      );
    });
  }
  const libraries = await source.libraries();
  if (!libraries)
    warn(`${from.label} refuses FUNCTION LIST, so any function libraries that it has are not copied`);
  const isKnown = ({ source: code }: Library): boolean =>
    libraries?.some((one) => one.source.equals(code)) === true;
  return {
    source,
    target,
    routes,
    libraries: libraries ?? [],
    totalKeys: [...routes.keys()].reduce((sum, database) => sum + (counts.get(database) ?? 0), 0),
    async isOutdated() {
      const databases = from.database === undefined ? [...(await source.keyCounts()).keys()] : [];
      const librariesNow = (await source.libraries()) ?? [];
      return (
        databases.some((database) => !routes.has(database)) ||
        librariesNow.length !== (libraries?.length ?? 0) ||
        !librariesNow.every(isKnown)
      );
    },
  };
}
