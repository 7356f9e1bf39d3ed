// The errors of a server that is late, gone or unwilling. They name it by host and port alone.

import { ErrorReply } from '@redis/client';
import type { Logger } from '../../core/backend.ts';
import { RedstartError } from '../../core/errors.ts';
import type { Endpoint, RedisOptions } from './options.ts';

/** A server and how to reach it. */
export interface Server {
  readonly endpoint: Endpoint;
  readonly redis: RedisOptions;
  readonly timeoutMs: number;
  readonly logger: Logger;
}

const PASSING_REFUSAL = /^(LOADING|BUSY|MASTERDOWN|TRYAGAIN|ERR max number of clients)/;
const BAD_CREDENTIALS = /^(WRONGPASS|NOAUTH|ERR (AUTH|invalid password|Client sent AUTH))/;
const BAD_TLS = /CERT|SELF_SIGNED|UNABLE_TO_|^ERR_(SSL|TLS|OSSL)/;

export function addressOf({ endpoint: { host, port } }: Server): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

export function timedOut(server: Server): RedstartError {
  return new RedstartError('TIMEOUT', `No answer from ${addressOf(server)} within ${server.timeoutMs} ms`);
}

export function unavailable(server: Server, cause: unknown): RedstartError {
  return new RedstartError('UNAVAILABLE', `Cannot reach ${addressOf(server)}: ${reasonOf(cause)}`, { cause });
}

export function outcomeUnknown(cause: RedstartError): RedstartError {
  const message = `A write was sent and may or may not have run. ${cause.message}`;
  return new RedstartError('OUTCOME_UNKNOWN', message, { cause });
}

export function connectFailure(server: Server, error: unknown): RedstartError {
  const address = addressOf(server);
  if (error instanceof ErrorReply) {
    // A server that does not know AUTH repeats its arguments.
    const text = error.message.replace(/, with args beginning with.*/s, '');
    const cause = new Error(text);
    if (PASSING_REFUSAL.test(text)) return unavailable(server, cause);
    if (!BAD_CREDENTIALS.test(text)) {
      return new RedstartError('MISCONFIGURED', `${address} refused the connection: ${text}`, { cause });
    }
    const problem = text.startsWith('NOAUTH') ? 'wants a password' : 'refused the credentials';
    return new RedstartError('AUTH_FAILED', `${address} ${problem}: ${text}`, { cause });
  }
  if (BAD_TLS.test(String((error as { code?: unknown } | undefined)?.code))) {
    return new RedstartError('MISCONFIGURED', `TLS with ${address} failed: ${reasonOf(error)}`, {
      cause: error,
    });
  }
  return unavailable(server, error);
}

/** Whether trying again can help without anybody changing a setting. */
export function mayPass({ code }: RedstartError): boolean {
  return code === 'UNAVAILABLE' || code === 'TIMEOUT';
}

function reasonOf(error: unknown): string {
  // A host with several addresses fails with one error for each, and no message of its own.
  if (error instanceof AggregateError) return reasonOf(error.errors[0]);
  if (!(error instanceof Error)) return String(error);
  return (error as { reason?: string }).reason ?? error.message.split('\n')[0];
}
