import type { Engine } from '../engine.ts';
import { LinkError, type Inbox, type Steps } from './inbox.ts';

/** A primary's answer to PSYNC. With an offset, a snapshot follows. Without one, the stream goes on. */
export interface Agreement {
  readonly id: string;
  readonly offset: number | undefined;
}

const NEWEST_VALKEY_READ = '9.0.0';
const FULL = /^\+FULLRESYNC (\w{40}) (\d{1,15})$/;
const PARTIAL = /^\+CONTINUE(?: (\w{40}))?$/;

export function unexpected(request: string, reply: string): LinkError {
  return new LinkError(`it answered ${request} with '${reply.replace(/^-/, '').slice(0, 200)}'`);
}

/** Introduces this engine to a primary, and asks for all that it lacks. */
export function* handshake(
  engine: Engine,
  inbox: Inbox,
  send: (...words: string[]) => void,
): Steps<Agreement> {
  const { settings } = engine.config;
  const { history, failover, announcedPort } = engine.replication;
  const ask = (...words: string[]): Steps<string> => {
    send(...words);
    return inbox.line();
  };

  const pong = yield* ask('PING');
  if (!/^(\+|-NOAUTH|-NOPERM)/.test(pong)) throw unexpected('PING', pong);
  if (settings.masterauth !== '') {
    const user = settings.masteruser === '' ? [] : [settings.masteruser];
    const reply = yield* ask('AUTH', ...user, settings.masterauth);
    // An error for an unknown command goes on to quote the password, or the start of a long one.
    const shown = reply.replace(/, with args.*/s, '').replaceAll(settings.masterauth, '(redacted)');
    if (reply !== '+OK') throw unexpected('AUTH', shown);
  }
  // A primary can do without any of these, so its replies do not matter.
  yield* ask('REPLCONF', 'listening-port', String(announcedPort));
  if (settings['replica-announce-ip'] !== '')
    yield* ask('REPLCONF', 'ip-address', settings['replica-announce-ip']);
  yield* ask('REPLCONF', 'capa', 'eof', 'capa', 'psync2');
  // Unless it may use its newest format, Valkey hangs up on data that needs it, and never says why.
  yield* ask('REPLCONF', 'version', NEWEST_VALKEY_READ);

  const place = history.isRecording ? [history.id, String(history.offset + 1)] : ['?', '-1'];
  const reply = yield* ask('PSYNC', ...place, ...(failover ? ['FAILOVER'] : []));
  const full = FULL.exec(reply);
  if (full) return { id: full[1], offset: Number(full[2]) };
  const partial = history.isRecording && PARTIAL.exec(reply);
  if (partial) return { id: partial[1] ?? history.id, offset: undefined };
  throw unexpected('PSYNC', reply);
}
