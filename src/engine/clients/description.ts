import type { Client } from './client.ts';

export function endpoint(host = '', port = 0): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}

function flagsOf(client: Client): string {
  const flags = [
    client.isMonitor && 'O',
    client.kind === 'slave' && 'S',
    client.kind === 'master' && 'M',
    client.subscriptions && 'P',
    client.transaction && 'x',
    client.suspension && 'b',
    client.tracker && 't',
    client.tracker?.isRedirectBroken && 'R',
    client.tracker?.mode === 'bcast' && 'B',
    client.isWatchBroken && 'd',
    !client.isEvictable && 'e',
    !client.touchesKeys && 'T',
  ];
  return flags.filter(Boolean).join('') || 'N';
}

/** A client's line in CLIENT LIST. Fields about Redis's own buffers that have no counterpart here are zero. */
export function describeClient(client: Client, nowMs: number): string {
  const { link, subscriptions, transaction } = client;
  const secondsSince = (ms: number): number => Math.max(0, Math.floor((nowMs - ms) / 1000));
  const fields = {
    id: client.id,
    addr: link.address,
    laddr: link.localAddress,
    fd: -1,
    name: client.name,
    age: secondsSince(client.connectedAtMs),
    idle: secondsSince(client.activeAtMs),
    flags: flagsOf(client),
    db: client.context.db.index,
    sub: subscriptions?.channel.size ?? 0,
    psub: subscriptions?.pattern.size ?? 0,
    ssub: subscriptions?.shard.size ?? 0,
    multi: transaction?.queued.length ?? -1,
    qbuf: link.inputBytes,
    'qbuf-free': 0,
    'argv-mem': 0,
    'multi-mem': transaction?.byteSize ?? 0,
    rbs: 0,
    rbp: 0,
    obl: 0,
    oll: 0,
    omem: link.outputBytes,
    'tot-mem': link.inputBytes + link.outputBytes + (transaction?.byteSize ?? 0),
    events: 'r',
    cmd: client.lastCommand?.name ?? 'NULL',
    user: client.user.name,
    redir: client.tracker?.redirectId ?? -1,
    resp: client.protocol,
    'lib-name': client.libraryName,
    'lib-ver': client.libraryVersion,
  };
  return `${Object.entries(fields)
    .map(([name, value]) => `${name}=${value}`)
    .join(' ')}\n`;
}
