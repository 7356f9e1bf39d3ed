import { decodeValue, encodeValue } from './codec.ts';
import type { Context } from './context.ts';
import { storeClosed } from './errors.ts';
import { channelName, escapedName } from './keys.ts';
import { checkFunction } from './options.ts';
import { listen, readSubscribeOptions, type SubscribeOptions, type Subscription } from './subscription.ts';

/**
 * Sends values to whoever is subscribed at that moment, in any process. Nothing is kept for later.
 *
 * @example
 * const news = store.topic<{ title: string; at: Date }>('news');
 * await news.subscribe((story) => console.log(story.title));
 * await news.publish({ title: 'Hello', at: new Date() });
 */
export class Topic<Value> {
  readonly #context: Context;
  readonly #channel: string;

  /** @internal */
  constructor(context: Context, name: string) {
    this.#context = context;
    const escaped = escapedName("A topic's name", name);
    this.#channel = channelName(context.prefix, 'topic', escaped, context.backend.database);
  }

  /** Resolves once the server has the message. */
  async publish(value: Value): Promise<void> {
    if (this.#context.closing.aborted) throw storeClosed();
    await this.#context.backend.call(['PUBLISH', this.#channel, encodeValue(value)]);
  }

  /** Resolves once messages are being delivered. Each listener gets its own copy of a value. */
  async subscribe(
    listener: (value: Value) => unknown,
    options: SubscribeOptions = {},
  ): Promise<Subscription> {
    checkFunction('listener', listener);
    const { onGap } = readSubscribeOptions('subscribe()', options);
    const target = { kind: 'channel', name: this.#channel, label: this.#channel, onGap } as const;
    return listen(this.#context, target, (message) => listener(decodeValue(message) as Value));
  }
}
