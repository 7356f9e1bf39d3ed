import { createSecureContext, type TlsOptions } from 'node:tls';
import { invalidArgument } from '../core/errors.ts';
import type { Settings } from '../engine/config/directives.ts';
import { tlsIdentity } from '../engine/tls-identity.ts';

const REASONS: Record<string, string | undefined> = {
  ERR_OSSL_BAD_DECRYPT: "the key is encrypted, and 'tls-key-file-pass' does not open it",
  ERR_OSSL_X509_KEY_VALUES_MISMATCH: 'the key does not belong to the certificate',
};

/** Reads the certificates, and throws INVALID_ARGUMENT unless they make a working context. */
export function tlsOptions(settings: Settings): TlsOptions {
  const identity = tlsIdentity(settings);
  if (!identity.cert?.length || !identity.key?.length)
    throw invalidArgument("'tls-port' needs 'tls-cert-file' and 'tls-key-file'");
  const clients = settings['tls-auth-clients'];
  // With no authority of ours, Node would let in any certificate that a public one has signed.
  if (clients !== 'no' && !identity.ca) {
    throw invalidArgument(
      "Give a certificate in 'tls-ca-cert-file' to check clients against, or set 'tls-auth-clients no'",
    );
  }
  const options: TlsOptions = {
    ...identity,
    requestCert: clients !== 'no',
    rejectUnauthorized: clients === 'yes',
  };
  try {
    createSecureContext(options);
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    throw invalidArgument(`Cannot set up TLS: ${REASONS[code] ?? message}`);
  }
  return options;
}
