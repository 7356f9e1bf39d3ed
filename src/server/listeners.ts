import { once } from 'node:events';
import { chmodSync, lstatSync, rmSync } from 'node:fs';
import {
  BlockList,
  connect,
  createServer,
  isIP,
  type AddressInfo,
  type ListenOptions,
  type Server,
  type Socket,
} from 'node:net';
import { invalidArgument, RedstartError } from '../core/errors.ts';

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

const SPELLINGS = new Map([
  ['*', '0.0.0.0'],
  ['::*', '::'],
  ['localhost', '127.0.0.1'],
]);
/** The system cuts a longer path short, and would listen somewhere else. */
const LONGEST_SOCKET_PATH_BYTES = process.platform === 'linux' ? 107 : 103;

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
    return { host: SPELLINGS.get(host.toLowerCase()) ?? host, isOptional: host !== word };
  });
}

function cannotListen(where: string, cause: NodeJS.ErrnoException): RedstartError {
  const reasons: Record<string, string | undefined> = {
    EADDRINUSE: 'the port is taken by another program',
    EACCES: 'this user may not use that port',
    EADDRNOTAVAIL: 'this machine has no such address',
  };
  const reason = reasons[cause.code ?? ''] ?? cause.message;
  return new RedstartError('UNAVAILABLE', `Cannot listen on ${where}: ${reason}`, { cause });
}

/** Whether a program is listening on a socket file, as opposed to having left it behind. */
async function isAnswered(path: string): Promise<boolean> {
  const probe = connect(path);
  try {
    await once(probe, 'connect');
    return true;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'ECONNREFUSED';
  } finally {
    probe.destroy();
  }
}

type Accept = (socket: Socket) => void;

/** A server's listening sockets. They hand over connections that have not been read from. */
export class Listeners {
  private readonly servers: Server[] = [];
  private readonly backlog: number;
  private readonly onError: (error: Error) => void;

  constructor(backlog: number, onError: (error: Error) => void) {
    this.backlog = backlog;
    this.onError = onError;
  }

  /** Listens on every address, and returns the first. With port 0, that one chooses the port for all. */
  async onPort(addresses: readonly BindAddress[], port: number, accept: Accept): Promise<AddressInfo> {
    let first: AddressInfo | undefined;
    for (const [index, { host, isOptional }] of addresses.entries()) {
      try {
        const server = await this.start(accept, { host, port: first?.port ?? port, ipv6Only: true });
        first ??= server.address() as AddressInfo;
      } catch (error) {
        const cause = error as NodeJS.ErrnoException;
        const isAbsent = cause.code === 'EADDRNOTAVAIL' || cause.code === 'EAFNOSUPPORT';
        if (isOptional && isAbsent && (first || index + 1 < addresses.length)) continue;
        throw cannotListen(`${host} port ${first?.port ?? port}`, cause);
      }
    }
    return first!;
  }

  /** A socket file that nothing listens on is replaced. With mode 0, the umask decides. */
  async onPath(path: string, mode: number, accept: Accept): Promise<void> {
    try {
      if (Buffer.byteLength(path) > LONGEST_SOCKET_PATH_BYTES)
        throw new Error('the path is too long for a socket');
      const existing = lstatSync(path, { throwIfNoEntry: false });
      if (existing && !existing.isSocket()) throw new Error('a file that is no socket is in the way');
      if (existing && (await isAnswered(path))) throw new Error('the socket is taken by another program');
      if (existing) rmSync(path);
      const started = this.start(accept, { path });
      // Node has bound the file by now, and has let nobody in.
      if (mode !== 0 && lstatSync(path, { throwIfNoEntry: false })) chmodSync(path, mode);
      await started;
    } catch (cause) {
      throw new RedstartError('UNAVAILABLE', `Cannot listen on ${path}: ${(cause as Error).message}`, {
        cause,
      });
    }
  }

  /** It resolves once the connections have closed too. */
  async close(): Promise<void> {
    await Promise.all(this.servers.map((server) => once(server.close(), 'close')));
  }

  private async start(accept: Accept, where: ListenOptions): Promise<Server> {
    const server = createServer({ noDelay: true, allowHalfOpen: true, pauseOnConnect: true }, accept);
    await once(server.listen({ ...where, backlog: this.backlog, exclusive: true }), 'listening');
    this.servers.push(server.on('error', this.onError));
    return server;
  }
}
