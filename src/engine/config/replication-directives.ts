import { directive, MB } from './directive.ts';
import { anyText, INT32_MAX, integer, memory, yesOrNo } from './formats.ts';
import { primaryAddress } from './structured-formats.ts';

export const REPLICATION = {
  replicaof: directive(primaryAddress, undefined, { alias: 'slaveof', isFixed: true }),
  masterauth: directive(anyText, ''),
  masteruser: directive(anyText, ''),
  'replica-read-only': directive(yesOrNo, true, { alias: 'slave-read-only' }),
  'replica-serve-stale-data': directive(yesOrNo, true, { alias: 'slave-serve-stale-data' }),
  'replica-priority': directive(integer(0, INT32_MAX), 100, { alias: 'slave-priority' }),
  'replica-announce-ip': directive(anyText, '', { alias: 'slave-announce-ip' }),
  'replica-announce-port': directive(integer(0, 65535), 0, { alias: 'slave-announce-port' }),
  'replica-announced': directive(yesOrNo, true),
  'repl-backlog-size': directive(memory(1), MB),
  'repl-timeout': directive(integer(1, INT32_MAX), 60),
  'repl-ping-replica-period': directive(integer(1, INT32_MAX), 10, { alias: 'repl-ping-slave-period' }),
  'min-replicas-to-write': directive(integer(0, INT32_MAX), 0, {
    alias: 'min-slaves-to-write',
  }),
  'min-replicas-max-lag': directive(integer(0, INT32_MAX), 10, { alias: 'min-slaves-max-lag' }),
  'tls-replication': directive(yesOrNo, false),
};
