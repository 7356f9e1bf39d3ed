import type { Call } from './support.ts';

/** What turns on a server's release or layout, and the one thing that version 10 has no place for. */
const UNCOMPARED = /^(radix-tree-.*|idmp-.*|[pi]ids-.*|nacked-count|active-time|lag)$/;

function pairsOf(flat: unknown): [string, unknown][] {
  return (flat as string[]).flatMap((name, at, all): [string, unknown][] =>
    at % 2 ? [] : [[name, all[at + 1]]],
  );
}

function describeStream(info: unknown): object {
  return Object.fromEntries(
    pairsOf(info)
      .filter(([name]) => !UNCOMPARED.test(name))
      .map(([name, value]) => [
        name,
        name === 'groups' || name === 'consumers' ? (value as unknown[]).map(describeStream) : value,
      ]),
  );
}

/** In a form that does not depend on the order of a table, or on how a score is printed. */
export async function valueOf(call: Call, key: string): Promise<unknown> {
  switch (await call('TYPE', key)) {
    case 'list':
      return { list: await call('LRANGE', key, 0, -1) };
    case 'set':
      return { set: ((await call('SMEMBERS', key)) as string[]).toSorted() };
    case 'hash':
      return { hash: pairsOf(await call('HGETALL', key)).toSorted(([a], [b]) => (a < b ? -1 : 1)) };
    case 'zset': {
      const scored = pairsOf(await call('ZRANGE', key, 0, -1, 'WITHSCORES'));
      return {
        zset: scored.map(([member, score]) => [
          member,
          score === '-0' ? score : String(Number(String(score).replace('inf', 'Infinity'))),
        ]),
      };
    }
    case 'stream':
      return describeStream(await call('XINFO', 'STREAM', key, 'FULL', 'COUNT', 0));
    default:
      return call('GET', key);
  }
}

/** Each key of each database, with its deadline and its value as JSON. It leaves database 0 selected. */
export async function contentsOf(call: Call): Promise<Record<string, string>> {
  const contents: Record<string, string> = {};
  for (let db = 15; db >= 0; db--) {
    await call('SELECT', db);
    for (const key of (await call('KEYS', '*')) as string[]) {
      contents[`${db}:${key}`] = JSON.stringify([await call('PEXPIRETIME', key), await valueOf(call, key)]);
    }
  }
  return contents;
}
