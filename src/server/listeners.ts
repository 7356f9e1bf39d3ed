import { once } from 'node:events';
import { BlockList, createServer, isIP, type AddressInfo, type Server, type Socket } from 'node:net';
import { invalidArgument, RedstartError } from '../core/errors.ts';

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

const SPELLINGS: Record<string, string | undefined> = { '*': '0.0.0.0', '::*': '::', localhost: '127.0.0.1' };

export interface BindAddress {
  readonly host: string;
  /** Written with a leading dash: it is skipped on a machine that lacks it. */
  readonly isOptional: boolean;
}

export function isLoopback(host: string): boolean {
  return isIP(host) !== 0 && LOOPBACK.check(host, isIP(host) === 6 ? 'ipv6' : 'ipv4');
}

export function parseBind(bind: string): BindAddress[] {
  const words = bind.split(/\s+/).filter(Boolean);
  if (words.length === 0) throw invalidArgument("The directive 'bind' needs an address");
  return words.map((word) => {
    const host = word.replace(/^-/, '');
    return { host: SPELLINGS[host] ?? host, isOptional: host !== word };
  });
}

function cannotListen(host: string, port: number, cause: NodeJS.ErrnoException): RedstartError {
  const reasons: Record<string, string | undefined> = {
    EADDRINUSE: 'the port is taken by another program',
    EACCES: 'this user may not use that port',
    EADDRNOTAVAIL: 'this machine has no such address',
  };
  const reason = reasons[cause.code ?? ''] ?? cause.message;
  return new RedstartError('UNAVAILABLE', `Cannot listen on ${host} port ${port}: ${reason}`, { cause });
}

/** Listens on every address, or on none. With port 0, the first address chooses the port for all. */
export async function listen(
  addresses: readonly BindAddress[],
  wantedPort: number,
  accept: (socket: Socket) => void,
): Promise<Server[]> {
  const listeners: Server[] = [];
  let port = wantedPort;
  for (const [index, { host, isOptional }] of addresses.entries()) {
    const listener = createServer({ noDelay: true, allowHalfOpen: true }, accept);
    try {
      await once(listener.listen({ host, port, ipv6Only: true }), 'listening');
    } catch (error) {
      const cause = error as NodeJS.ErrnoException;
      const isAbsent = cause.code === 'EADDRNOTAVAIL' || cause.code === 'EAFNOSUPPORT';
      if (isOptional && isAbsent && (listeners.length > 0 || index + 1 < addresses.length)) continue;
      for (const started of listeners) started.close();
      throw cannotListen(host, port, cause);
    }
    port = (listener.address() as AddressInfo).port;
    listeners.push(listener);
  }
  return listeners;
}
