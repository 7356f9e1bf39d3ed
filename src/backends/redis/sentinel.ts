import { mayPass, RedstartError, storeClosed, type Refusal } from '../../core/errors.ts';
import { addressOf, serverAt, unavailable, type Server } from './failures.ts';
import type { Link } from './link.ts';
import { fieldsOf, greet, Node } from './node.ts';
import type { Address } from './options.ts';
import { Reconnector } from './reconnector.ts';
import { asText } from './replies.ts';
import { Subscriber } from './subscriber.ts';
import { Topology } from './topology.ts';

interface Sentinel {
  readonly server: Server;
  readonly connection: Reconnector;
  readonly news: Subscriber;
  isBeingAsked: boolean;
  failure?: RedstartError;
  /** The epoch rises with each failover. */
  answer?: { primary: Server; epoch: number };
}

/** Follows the primary that a group of Sentinels names. All are asked, since one may be cut off or frozen. */
export class SentinelGroup extends Topology {
  readonly kind = 'sentinel';
  readonly #server: Server;
  readonly #name: string;
  readonly #sentinels: Sentinel[];
  #epoch = -1;

  constructor(server: Server, name: string, addresses: readonly Address[]) {
    super();
    this.#server = server;
    this.#name = name;
    this.#sentinels = addresses.map((address) => this.#watch(address));
  }

  slotOf(): number {
    return 0;
  }

  nodeOf(): Node | undefined {
    return this.primaries[0];
  }

  refused({ reason }: Refusal, by: Node): undefined {
    if (reason === 'READONLY') void by.shared.link?.close(this.#demoted(by.server));
    this.refresh();
  }

  override async close(): Promise<void> {
    for (const { connection, news } of this.#sentinels) {
      void connection.close(storeClosed());
      connection.end(storeClosed());
      void news.close(storeClosed());
    }
    await super.close();
  }

  protected override refresh(): void {
    for (const sentinel of this.#sentinels) void this.#ask(sentinel);
  }

  #watch(address: Address): Sentinel {
    const { endpoint, redis } = this.#server;
    const server: Server = {
      ...this.#server,
      endpoint: { ...address, tls: endpoint.tls, database: 0, username: undefined, password: undefined },
      redis: { ...redis.sentinel, name: redis.name, socket: redis.socket },
    };
    const ask = (): void => void this.#ask(sentinel);
    const connection = new Reconnector(server, {
      up: ask,
      down: (failure) => this.#failed(sentinel, failure),
    });
    const sentinel: Sentinel = { server, connection, news: new Subscriber(server), isBeingAsked: false };
    sentinel.news.adopt({ kind: 'channel', name: '+switch-master', deliver: ask, onGap: ask });
    return sentinel;
  }

  async #ask(sentinel: Sentinel): Promise<void> {
    const { link } = sentinel.connection;
    if (!link || sentinel.isBeingAsked) return;
    sentinel.isBeingAsked = true;
    try {
      // During a failover the first gives the new epoch with the old address.
      const [state, address] = await Promise.all([
        link.send(['SENTINEL', 'MASTER', this.#name], asText),
        link.send(['SENTINEL', 'GET-MASTER-ADDR-BY-NAME', this.#name], asText),
      ]);
      const [host, port] = address as string[];
      const primary = serverAt(this.#server, { host, port: Number(port) });
      sentinel.answer = { primary, epoch: Number(fieldsOf(state)['config-epoch']) };
      sentinel.failure = this.failure = undefined;
      this.#follow();
    } catch (error) {
      this.#failed(sentinel, error as RedstartError);
    }
    sentinel.isBeingAsked = false;
  }

  #failed(sentinel: Sentinel, cause: RedstartError): void {
    sentinel.answer = undefined;
    sentinel.failure = cause;
    if (cause.code === 'AUTH_FAILED') {
      const message = `The Sentinel at ${cause.message} Its credentials go in redis: { sentinel }`;
      sentinel.failure = new RedstartError('AUTH_FAILED', message, { cause });
    } else if (cause.code === 'COMMAND_FAILED') {
      const message = `${addressOf(sentinel.server)} does not answer as a Sentinel of the name in the URL: ${cause.message.split(',')[0]}`;
      sentinel.failure = new RedstartError('MISCONFIGURED', message);
    }
    // One Sentinel's refusal is final only when no other may yet answer.
    const failures = this.#sentinels.map(({ failure }) => failure);
    this.failure = failures.find(mayPass) ?? (failures.includes(undefined) ? undefined : failures[0]);
  }

  #follow(): void {
    const answers = this.#sentinels.flatMap(({ answer }) => answer ?? []);
    const { primary, epoch } = answers.reduce((best, each) => (each.epoch > best.epoch ? each : best));
    const current = this.nodeOf();
    // A lower epoch is old news, unless the Sentinels were set up afresh and the primary is gone.
    if (this.isClosed || (epoch <= this.#epoch && !current?.isAway)) return;
    this.#epoch = epoch;
    if (current?.address === addressOf(primary)) return;
    const inspect = async (link: Link): Promise<void> => {
      if ((await greet(link)).role === 'replica') throw this.#demoted(primary);
    };
    this.setPrimaries([new Node(primary, inspect)]);
  }

  #demoted(server: Server): RedstartError {
    return unavailable(server, new Error('it is a replica, and the Sentinels name no other primary yet'));
  }
}
