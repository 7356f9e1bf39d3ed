import { setTimeout as sleep } from 'node:timers/promises';
import { RedstartError, type ErrorCode } from '../../core/errors.ts';
import type { Upstream } from './upstream.ts';

const POLL_MS = 5;
const REFUSED_CREDENTIALS = /^it answered \w+ with '(NOAUTH|WRONGPASS|NOPERM|ERR AUTH)/;

/**
 * Waits until a new replica has its primary's data. A sync may take any time, so `timeoutMs` bounds only the
 * tries to begin one, and a silence. A replica that has data from an earlier run then goes on with that.
 */
export async function firstSync(upstream: Upstream, timeoutMs: number): Promise<void> {
  const startedAtMs = performance.now();
  const failure = (code: ErrorCode, reason = upstream.lastError): RedstartError =>
    new RedstartError(code, `Cannot sync from the primary at ${upstream.name}: ${reason}`);
  while (upstream.state !== 'connected') {
    const { link, lastError } = upstream;
    if (upstream.isHalted) throw failure('BAD_DATA');
    if (REFUSED_CREDENTIALS.test(lastError ?? '')) throw failure('AUTH_FAILED');
    if (performance.now() - (link?.heardAtMs ?? startedAtMs) > timeoutMs) {
      if (upstream.fault === undefined) return;
      throw failure('UNAVAILABLE', (!link && lastError) || `it was silent for ${timeoutMs} ms`);
    }
    await sleep(POLL_MS);
  }
}
