import { constants } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { createSecureContext, type TlsOptions } from 'node:tls';
import { stringOfText } from '../bytes/slice.ts';
import { invalidArgument } from '../core/errors.ts';
import type { Settings } from '../engine/config/directives.ts';
import { pathIn } from './files.ts';

const VERSIONS = [
  ['TLSv1', constants.SSL_OP_NO_TLSv1],
  ['TLSv1.1', constants.SSL_OP_NO_TLSv1_1],
  ['TLSv1.2', constants.SSL_OP_NO_TLSv1_2],
  ['TLSv1.3', constants.SSL_OP_NO_TLSv1_3],
] as const;

const REASONS: Record<string, string | undefined> = {
  ERR_OSSL_BAD_DECRYPT: "the key is encrypted, and 'tls-key-file-pass' does not open it",
  ERR_OSSL_X509_KEY_VALUES_MISMATCH: 'the key does not belong to the certificate',
};

type PathDirective = `tls-${'cert-file' | 'key-file' | 'ca-cert-file' | 'ca-cert-dir' | 'dh-params-file'}`;

function read(settings: Settings, name: PathDirective): Buffer[] {
  if (settings[name] === '') return [];
  const path = pathIn(settings.dir, settings[name]);
  try {
    if (name !== 'tls-ca-cert-dir') return [readFileSync(path)];
    const files = readdirSync(path).map((file) => join(path, file));
    return files
      .filter((file) => statSync(file, { throwIfNoEntry: false })?.isFile())
      .map((file) => readFileSync(file));
  } catch (error) {
    throw invalidArgument(`Cannot read '${name}': ${(error as Error).message}`);
  }
}

/** Reads the certificates, and throws INVALID_ARGUMENT unless they make a working context. */
export function tlsOptions(settings: Settings): TlsOptions {
  const [cert] = read(settings, 'tls-cert-file');
  const [key] = read(settings, 'tls-key-file');
  if (!cert?.length || !key?.length)
    throw invalidArgument("'tls-port' needs 'tls-cert-file' and 'tls-key-file'");
  const ca = [...read(settings, 'tls-ca-cert-file'), ...read(settings, 'tls-ca-cert-dir')].filter((pem) =>
    pem.includes('CERTIFICATE-----'),
  );
  const clients = settings['tls-auth-clients'];
  // With no authority of ours, Node would let in any certificate that a public one has signed.
  if (clients !== 'no' && ca.length === 0) {
    throw invalidArgument(
      "Give a certificate in 'tls-ca-cert-file' to check clients against, or set 'tls-auth-clients no'",
    );
  }
  const wanted = (settings['tls-protocols'] || 'TLSv1.2 TLSv1.3').toLowerCase().split(' ');
  const unwanted = VERSIONS.filter(([version]) => !wanted.includes(version.toLowerCase()));
  const options: TlsOptions = {
    cert,
    key,
    passphrase: stringOfText(settings['tls-key-file-pass']),
    ca: ca.length > 0 ? ca : undefined,
    dhparam: read(settings, 'tls-dh-params-file').at(0),
    ciphers: [settings['tls-ciphersuites'], settings['tls-ciphers']].filter(Boolean).join(':') || undefined,
    honorCipherOrder: settings['tls-prefer-server-ciphers'],
    minVersion: 'TLSv1',
    secureOptions: unwanted.reduce((bits, [, bit]) => bits | bit, constants.SSL_OP_NO_RENEGOTIATION),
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
