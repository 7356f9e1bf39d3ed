import { expect, it } from 'vitest';
import { certificateForTest, hasOpenssl } from '../support/certificate.ts';
import { freePort } from '../support/real-servers.ts';
import { caughtUp, startPeer } from './support.ts';

function identity({ certFile, keyFile }: ReturnType<typeof certificateForTest>, trusted = certFile) {
  return { 'tls-cert-file': certFile, 'tls-key-file': keyFile, 'tls-ca-cert-file': trusted };
}

it.skipIf(!hasOpenssl)('follows over TLS, and only a primary whose certificate it trusts', async () => {
  const certificate = certificateForTest();
  const port = await freePort();
  const primary = await startPeer('Redstart', { 'tls-port': port, ...identity(certificate) });
  const [replica, wary] = await Promise.all(
    [certificate, certificateForTest()].map(({ certFile }) =>
      startPeer('Redstart', { 'tls-replication': 'yes', ...identity(certificate, certFile) }),
    ),
  );
  await primary.call('SET', 'a', 1);
  await Promise.all([replica.follow({ port }), wary.follow({ port })]);
  await caughtUp(replica, primary);
  expect(await replica.call('GET', 'a')).toBe('1');
  await wary.shows({ master_link_status: 'down', master_link_error: expect.stringContaining('certificate') });
});
