import { connect, isIP, type Socket } from 'node:net';
import { connect as connectSecurely } from 'node:tls';
import { stringOfText } from '../../bytes/slice.ts';
import type { Settings } from '../config/directives.ts';
import { tlsIdentity } from '../tls-identity.ts';
import type { Address } from './upstream.ts';

/** Opens a socket to a primary. Like other background work, it does not keep the process alive. */
export function dial(settings: Settings, address: Address): Socket {
  const host = stringOfText(address.host);
  const { port } = address;
  const socket = settings['tls-replication']
    ? connectSecurely({ ...tlsIdentity(settings), host, port, servername: isIP(host) ? undefined : host })
    : connect({ host, port });
  return socket.setNoDelay(true).unref();
}
