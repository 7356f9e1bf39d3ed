/** Reads and compares everything that two servers hold. */
import type { Reply, RespClient } from '../../support/resp-client.ts';
import { encodingProbe, hasOrder, sameEncoding, sameMoment, sortedFrame } from './checks.ts';
import type { Command, History } from './family.ts';
import { differ, quote, type Difference } from './report.ts';

const DATABASES = Array.from({ length: 16 }, (_, index) => index);

const READERS: Partial<Record<string, (key: string) => Command>> = {
  string: (key) => ['GET', key],
  hash: (key) => ['HGETALL', key],
  list: (key) => ['LRANGE', key, '0', '-1'],
  set: (key) => ['SMEMBERS', key],
  zset: (key) => ['ZRANGE', key, '0', '-1', 'WITHSCORES'],
  stream: (key) => ['XRANGE', key, '-', '+'],
};

interface Entry {
  type: string;
  content: Reply;
  encoding: Reply;
  deadline: Reply;
}

export type Data = Map<string, Entry>;

export async function readData(client: RespClient): Promise<Data> {
  const listings = await client.pipeline(
    DATABASES.flatMap((db) => [
      ['SELECT', db],
      ['KEYS', '*'],
    ]),
  );
  const data: Data = new Map();
  for (const db of DATABASES) {
    const keys = listings[db * 2 + 1].items.map(({ text }) => text!);
    if (keys.length === 0) continue;
    const [, ...types] = await client.pipeline([['SELECT', db], ...keys.map((key) => ['TYPE', key])]);
    const replies = await client.pipeline(
      keys.flatMap((key, index) => [
        READERS[types[index].text!]?.(key) ?? ['EXISTS', key],
        encodingProbe(key),
        ['PEXPIRETIME', key],
      ]),
    );
    for (const [index, key] of keys.entries()) {
      const [content, encoding, deadline] = replies.slice(index * 3);
      data.set(`${quote(key)} in database ${db}`, { type: types[index].text!, content, encoding, deadline });
    }
  }
  return data;
}

export function compareData(ours: Data, theirs: Data, history: History): Difference | undefined {
  for (const name of new Set([...ours.keys(), ...theirs.keys()])) {
    const [our, their] = [ours.get(name), theirs.get(name)];
    if (!our || !their || our.type !== their.type) {
      return differ(`the type of ${name}`, our?.type ?? 'none', their?.type ?? 'none');
    }
    const ordered = hasOrder(their.type, their.encoding.text, history);
    const view = ({ type, content }: Entry) =>
      ordered ? content.raw : sortedFrame(content, type === 'hash' ? 2 : 1);
    const difference = differ(`the content of ${name}`, view(our), view(their));
    if (difference) return difference;
    if (!sameEncoding(our.encoding, their.encoding, history)) {
      return differ(`the encoding of ${name}`, our.encoding.raw, their.encoding.raw);
    }
    if (!sameMoment(our.deadline, their.deadline, 1)) {
      return differ(`the deadline of ${name}`, our.deadline.raw, their.deadline.raw);
    }
  }
  return undefined;
}
