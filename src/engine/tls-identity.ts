import { constants } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { SecureContextOptions } from 'node:tls';
import { stringOfText } from '../bytes/slice.ts';
import { invalidArgument } from '../core/errors.ts';
import type { Settings } from './config/directives.ts';

const VERSIONS = [
  ['TLSv1', constants.SSL_OP_NO_TLSv1],
  ['TLSv1.1', constants.SSL_OP_NO_TLSv1_1],
  ['TLSv1.2', constants.SSL_OP_NO_TLSv1_2],
  ['TLSv1.3', constants.SSL_OP_NO_TLSv1_3],
] as const;

type PathDirective = `tls-${'cert-file' | 'key-file' | 'ca-cert-file' | 'ca-cert-dir' | 'dh-params-file'}`;

function read(settings: Settings, name: PathDirective): Buffer[] {
  if (settings[name] === '') return [];
  const path = resolve(stringOfText(settings.dir), stringOfText(settings[name]));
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

/** What the `tls-` directives say, for a listener and for a link to a primary alike. It reads their files. */
export function tlsIdentity(settings: Settings): SecureContextOptions & { cert?: Buffer; key?: Buffer } {
  const ca = [...read(settings, 'tls-ca-cert-file'), ...read(settings, 'tls-ca-cert-dir')].filter((pem) =>
    pem.includes('CERTIFICATE-----'),
  );
  const wanted = (settings['tls-protocols'] || 'TLSv1.2 TLSv1.3').toLowerCase().split(' ');
  const unwanted = VERSIONS.filter(([version]) => !wanted.includes(version.toLowerCase()));
  return {
    cert: read(settings, 'tls-cert-file').at(0),
    key: read(settings, 'tls-key-file').at(0),
    passphrase: stringOfText(settings['tls-key-file-pass']),
    ca: ca.length > 0 ? ca : undefined,
    dhparam: read(settings, 'tls-dh-params-file').at(0),
    ciphers: [settings['tls-ciphersuites'], settings['tls-ciphers']].filter(Boolean).join(':') || undefined,
    honorCipherOrder: settings['tls-prefer-server-ciphers'],
    minVersion: 'TLSv1',
    secureOptions: unwanted.reduce((bits, [, bit]) => bits | bit, constants.SSL_OP_NO_RENEGOTIATION),
  };
}
