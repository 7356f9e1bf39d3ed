import type { Directive } from './directive.ts';
import {
  anyText,
  anyWords,
  BadValueError,
  INT32_MAX,
  integer,
  memory,
  oneOf,
  refusing,
  yesOrNo,
  type Format,
} from './formats.ts';

/** One of Redis's directives that has no meaning here. Its value is checked, kept and shown, and does nothing. */
export interface IdleDirective extends Directive<unknown> {
  /** Left out of CONFIG GET's patterns: Redis 7.2 hides it, or it came later. */
  readonly isUnlisted: boolean;
}

/** `name=initial`, or `name|alias=initial`, with commas between. The marks are ! fixed, # protected, ? unlisted. */
type Group = [format: Format<unknown>, entries: string];

const memoryOrPercent: Format<string> = {
  parse(text) {
    if (!/^\d+([kmg]?b?|%)$/i.test(text))
      throw new BadValueError('argument must be a memory or percent value');
    if (!text.endsWith('%')) return memory().show(memory().parse(text));
    if (parseInt(text, 10) > 100) throw new BadValueError('percentage argument must be less or equal to 100');
    return text;
  },
  show: (text) => text,
};

function wordsLike(pattern: RegExp, message: string): Format<string> {
  return refusing(anyWords, (text) => !text.split(' ').every((word) => pattern.test(word)), message);
}

const groups = (): Group[] => [
  [
    refusing(
      yesOrNo,
      (isOn) => isOn,
      'Redstart runs on one machine. Use Redis Cluster to spread data over several',
    ),
    '!cluster-enabled=no',
  ],
  [
    yesOrNo,
    `activedefrag=no, activerehashing=yes, !always-show-logo=no, aof-rewrite-incremental-fsync=yes,
    aof-timestamp-enabled=no, aof-use-rdb-preamble=yes, cluster-allow-pubsubshard-when-down=yes,
    cluster-allow-reads-when-down=no, cluster-allow-replica-migration=yes, cluster-require-full-coverage=yes,
    cluster-replica-no-failover|cluster-slave-no-failover=no, crash-log-enabled=yes, crash-memcheck-enabled=yes,
    !daemonize=no, !disable-thp=yes, dynamic-hz=yes, !io-threads-do-reads=no, jemalloc-bg-thread=yes,
    latency-tracking=yes, lazyfree-lazy-eviction=no, lazyfree-lazy-expire=no, lazyfree-lazy-server-del=no,
    lazyfree-lazy-user-del=no, lazyfree-lazy-user-flush=no, no-appendfsync-on-rewrite=no, protected-mode=yes,
    rdb-del-sync-files=no, rdb-save-incremental-fsync=yes, repl-disable-tcp-nodelay=no, repl-diskless-sync=yes,
    replica-ignore-disk-write-errors=no, replica-ignore-maxmemory|slave-ignore-maxmemory=yes,
    replica-lazy-flush|slave-lazy-flush=no, !set-proc-title=yes, !syslog-enabled=no, tls-cluster=no,
    tls-session-caching=yes, ?use-exit-on-panic=no, ?aof-disable-auto-gc=no, ?hide-user-data-from-log=no,
    ?key-memory-histograms=no, ?vset-force-single-threaded-execution=no, ?lua-replicate-commands=yes`,
  ],
  [
    integer(0, INT32_MAX),
    `cluster-migration-barrier=1, cluster-replica-validity-factor|cluster-slave-validity-factor=10, hz=10,
    repl-diskless-sync-delay=5, repl-diskless-sync-max-replicas=0, shutdown-timeout=10, tls-session-cache-size=20480,
    tls-session-cache-timeout=300, ?watchdog-period=0`,
  ],
  [
    integer(0),
    `cluster-node-timeout=15000, repl-backlog-ttl=3600, !socket-mark-id=0, ?cluster-ping-interval=0,
    ?loading-process-events-interval-bytes=2097152, ?list-max-ziplist-entries=512, ?list-max-ziplist-value=64,
    ?array-slice-size=4096, ?array-sparse-kmax=10, ?array-sparse-kmin=5, ?cluster-compatibility-sample-ratio=0,
    ?cluster-slot-migration-write-pause-timeout=10000, ?lookahead=16, ?max-new-connections-per-cycle=10,
    ?max-new-tls-connections-per-cycle=1, ?slowlog-entry-max-argc=32, ?slowlog-entry-max-string-len=128,
    ?stream-idmp-duration=100, ?stream-idmp-maxsize=100`,
  ],
  [integer(-INT32_MAX - 1, INT32_MAX), '?rdb-key-save-delay=0, ?key-load-delay=0'],
  [
    integer(0, 65535),
    'cluster-announce-bus-port=0, cluster-announce-port=0, cluster-announce-tls-port=0, !cluster-port=0',
  ],
  [integer(1, 99), 'active-defrag-cycle-max=25, active-defrag-cycle-min=1'],
  [integer(0, 1000), 'active-defrag-threshold-lower=10, active-defrag-threshold-upper=100'],
  [integer(1), 'active-defrag-max-scan-fields=1000'],
  [integer(1, 10), 'active-expire-effort=1'],
  [integer(1, 128), '!io-threads=1'],
  [integer(0, 100), 'maxmemory-eviction-tenacity=10'],
  [memory(1), 'active-defrag-ignore-bytes=100mb'],
  [
    memory(),
    `cluster-link-sendbuf-limit=0, ?aof-load-corrupt-tail-max-size=0, ?replica-full-sync-buffer-limit=0,
    ?cluster-slot-migration-handoff-max-lag-bytes=1mb`,
  ],
  [memoryOrPercent, 'maxmemory-clients=0'],
  [oneOf('ip', 'hostname', 'unknown-endpoint'), 'cluster-preferred-endpoint-type=ip'],
  [
    oneOf('no', 'yes', 'local'),
    '!enable-debug-command=no, !enable-module-command=no, !enable-protected-configs=no',
  ],
  [oneOf('no', 'yes', 'relative', 'absolute'), 'oom-score-adj=no'],
  [oneOf('ignore', 'panic', 'panic-on-replicas'), 'propagation-error-behavior=ignore'],
  [oneOf('disabled', 'on-empty-db', 'swapdb'), 'repl-diskless-load=disabled'],
  [oneOf('no', 'yes', 'clients'), 'sanitize-dump-payload=no'],
  [oneOf('upstart', 'systemd', 'auto', 'no'), '!supervised=no'],
  [
    refusing(
      anyText,
      (field) => field.toLowerCase() !== 'off',
      'a certificate cannot choose the user. Have clients send AUTH',
    ),
    '?tls-auth-clients-user=off',
  ],
  [
    wordsLike(
      /^(default|save|nosave|now|force)$/i,
      'argument(s) must be one of the following: default, save, nosave, now, force',
    ),
    'shutdown-on-sigint=default, shutdown-on-sigterm=default',
  ],
  [
    refusing(
      wordsLike(/^(-?\d+(\.\d+)?)?$/, 'Invalid latency-tracking-info-percentiles parameters'),
      (text) =>
        text
          .split(' ')
          .map(Number)
          .some((percent) => percent < 0 || percent > 100),
      'latency-tracking-info-percentiles parameters should sit between [0.0,100.0]',
    ),
    'latency-tracking-info-percentiles=50 99 99.9',
  ],
  [
    refusing(anyWords, (text) => text.split(' ').length !== 3, 'wrong number of arguments'),
    'oom-score-adj-values=0 200 800',
  ],
  [anyWords, 'ignore-warnings=, ?cluster-slot-stats-enabled=no'],
  [
    anyText,
    `!aof_rewrite_cpulist=, !bgsave_cpulist=, !bio_cpulist=, !server_cpulist=, ?!aof-rewrite-cpulist=,
    ?!bgsave-cpulist=, ?!bio-cpulist=, ?!server-cpulist=, bind-source-addr=, cluster-announce-hostname=,
    cluster-announce-human-nodename=, cluster-announce-ip=, !cluster-config-file=nodes.conf, locale-collate=,
    proc-title-template={title} {listen-addr} {server-mode}, !syslog-facility=local0, !syslog-ident=redis,
    #tls-client-cert-file=, #tls-client-key-file=, tls-client-key-file-pass=`,
  ],
];

let table: Map<string, IdleDirective> | undefined;

/** Built on first use, which most embedded engines never reach. */
export function idleDirectives(): ReadonlyMap<string, IdleDirective> {
  return (table ??= new Map(
    groups().flatMap(([format, entries]) =>
      entries.split(/,\s+/).map((entry) => {
        const [, marks, name, alias, initial] = /^([!#?]*)([\w-]+)(?:\|([\w-]+))?=(.*)$/.exec(entry)!;
        const [isFixed, isProtected, isUnlisted] = ['!', '#', '?'].map((mark) => marks.includes(mark));
        return [name, { format, initial: format.parse(initial), alias, isFixed, isProtected, isUnlisted }];
      }),
    ),
  ));
}
