import type { MessageListener } from './backend.ts';
import type { Context } from './context.ts';
import { storeClosed } from './errors.ts';

/** A listener's hold on a topic or on expiry events. It keeps the process alive until it is closed. */
export interface Subscription extends AsyncDisposable {
  /** The listener is not called again. */
  close(): Promise<void>;
}

/** Subscribes with a listener that may throw or reject, which is logged under `label`. */
export async function listen(
  { backend, logger, closing }: Context,
  target: { kind: 'channel' | 'pattern'; name: string; label: string; onResume?: () => void },
  listener: (message: Buffer, channel: string) => unknown,
): Promise<Subscription> {
  if (closing.aborted) throw storeClosed();
  let ended: Promise<void> | undefined;
  const report = (error: unknown): void => {
    const text = error instanceof Error ? (error.stack ?? error.message) : String(error);
    logger.error(`Redstart could not deliver a message of ${target.label}: ${text}`);
  };
  const deliver: MessageListener = (message, channel) => {
    if (ended || closing.aborted) return;
    try {
      const result = listener(message, channel);
      if (result instanceof Promise) result.catch(report);
    } catch (error) {
      report(error);
    }
  };
  const unsubscribe = await backend.subscribe(target.kind, target.name, deliver, target.onResume);
  const close = (): Promise<void> => (ended ??= unsubscribe());
  return { close, [Symbol.asyncDispose]: close };
}
