import { matchesGlob } from '../../bytes/glob.ts';
import { Slice } from '../../bytes/slice.ts';
import type { Client } from './client.ts';
import { MultiMap } from './multi-map.ts';

export type SubscriptionKind = 'channel' | 'pattern' | 'shard';

/** The names that one client subscribes to, as text. */
export type Subscriptions = Record<SubscriptionKind, Set<string>>;

export class PubSub {
  readonly subscribers: Record<SubscriptionKind, MultiMap<Client>> = {
    channel: new MultiMap(),
    pattern: new MultiMap(),
    shard: new MultiMap(),
  };
  /** Each pattern's bytes, so that a publish does not make them again. */
  private readonly patterns = new Map<string, Slice>();

  subscribe(client: Client, kind: SubscriptionKind, name: string): void {
    client.subscriptions ??= { channel: new Set(), pattern: new Set(), shard: new Set() };
    client.subscriptions[kind].add(name);
    this.subscribers[kind].add(name, client);
    if (kind === 'pattern') this.patterns.set(name, Slice.fromText(name));
  }

  unsubscribe(client: Client, kind: SubscriptionKind, name: string): void {
    const { subscriptions } = client;
    if (!subscriptions?.[kind].delete(name)) return;
    this.subscribers[kind].delete(name, client);
    if (kind === 'pattern' && !this.subscribers.pattern.get(name)) this.patterns.delete(name);
    const { channel, pattern, shard } = subscriptions;
    if (channel.size + pattern.size + shard.size === 0) client.subscriptions = undefined;
  }

  unsubscribeAll(client: Client): void {
    for (const kind of ['channel', 'pattern', 'shard'] as const) {
      for (const name of client.subscriptions?.[kind] ?? []) this.unsubscribe(client, kind, name);
    }
  }

  /** Returns the number of deliveries. */
  publish(channel: Slice, message: Slice): number {
    let count = deliver(this.subscribers.channel.get(channel.text()), 'message', [channel, message]);
    for (const [name, pattern] of this.patterns) {
      if (!matchesGlob(pattern, channel)) continue;
      count += deliver(this.subscribers.pattern.get(name), 'pmessage', [pattern, channel, message]);
    }
    return count;
  }

  publishToShard(channel: Slice, message: Slice): number {
    return deliver(this.subscribers.shard.get(channel.text()), 'smessage', [channel, message]);
  }
}

function deliver(clients: ReadonlySet<Client> | undefined, type: string, parts: readonly Slice[]): number {
  if (!clients) return 0;
  const count = clients.size;
  for (const client of clients) {
    client.link.push((reply) => {
      reply.push(parts.length + 1);
      reply.text(type);
      for (const part of parts) reply.bulk(part);
    });
  }
  return count;
}
