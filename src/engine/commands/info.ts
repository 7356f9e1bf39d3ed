import { release, type as osType } from 'node:os';
import { keyword } from '../../bytes/keyword.ts';
import { textOfString } from '../../bytes/slice.ts';
import type { Link } from '../clients/client.ts';
import type { Engine } from '../engine.ts';
import type { Database } from '../keyspace/database.ts';
import { REDIS_VERSION } from '../version.ts';
import { ALWAYS, command, type Declaration } from './command.ts';
import { memoryInfo } from './memory.ts';

type Section = (engine: Engine) => Record<string, string | number>;

const TTL_SAMPLES = 64;
const PERCENTILES = [50, 99, 99.9];

function averageTtlMs(db: Database, nowMs: number): number {
  const count = Math.min(db.deadlines.size, TTL_SAMPLES);
  let totalMs = 0;
  for (let sample = 0; sample < count; sample++) {
    const ref = db.deadlines.refAt(Math.floor((sample * db.deadlines.size) / count));
    totalMs += Math.max(0, db.entryAt(ref).deadlineMs - nowMs);
  }
  return count === 0 ? 0 : Math.round(totalMs / count);
}

const SECTIONS: Record<string, Section> = {
  Server({ runId, config, moment, startedAtMs }) {
    const uptimeSeconds = Math.floor((moment.nowMs - startedAtMs) / 1000);
    return {
      redis_version: REDIS_VERSION,
      server_name: 'redstart',
      redis_mode: 'standalone',
      os: `${osType()} ${release()} ${process.arch}`,
      arch_bits: 64,
      node_version: process.versions.node,
      process_id: process.pid,
      run_id: runId,
      tcp_port: config.settings.port,
      server_time_usec: moment.nowUs,
      uptime_in_seconds: uptimeSeconds,
      uptime_in_days: Math.floor(uptimeSeconds / 86_400),
      executable: textOfString(process.execPath),
    };
  },

  Clients({ clients, blocking, tracking, config }) {
    const all = [...clients.values()];
    const most = (bytesOf: (link: Link) => number): number =>
      all.reduce((bytes, { link }) => Math.max(bytes, bytesOf(link)), 0);
    return {
      connected_clients: all.filter((client) => client.kind !== 'slave').length,
      maxclients: config.settings.maxclients,
      client_recent_max_input_buffer: most((link) => link.inputBytes),
      client_recent_max_output_buffer: most((link) => link.outputBytes),
      blocked_clients: all.filter((client) => client.suspension).length,
      tracking_clients: tracking.clients.size,
      total_blocking_keys: blocking.keyCount,
      total_blocking_keys_on_nokey: blocking.neededKeyCount,
    };
  },

  Memory: memoryInfo,

  Persistence: ({ persistence }) => persistence.info(),

  Stats: ({ stats, replication, pubsub, tracking, moment: { nowMs } }) => ({
    total_connections_received: stats.connectionsReceived,
    total_commands_processed: stats.commandsRun,
    instantaneous_ops_per_sec: Math.floor(stats.commandRate.perSecond(nowMs, stats.commandsRun)),
    total_net_input_bytes: stats.bytesReceived,
    total_net_output_bytes: stats.bytesSent,
    instantaneous_input_kbps: (stats.inputRate.perSecond(nowMs, stats.bytesReceived) / 1024).toFixed(2),
    instantaneous_output_kbps: (stats.outputRate.perSecond(nowMs, stats.bytesSent) / 1024).toFixed(2),
    rejected_connections: stats.rejectedConnections,
    sync_full: replication.feeds.syncs.full,
    sync_partial_ok: replication.feeds.syncs.partial,
    sync_partial_err: replication.feeds.syncs.refused,
    expired_keys: stats.expiredKeys,
    evicted_keys: stats.evictedKeys,
    keyspace_hits: stats.hits,
    keyspace_misses: stats.misses,
    pubsub_channels: pubsub.subscribers.channel.size,
    pubsub_patterns: pubsub.subscribers.pattern.size,
    pubsubshard_channels: pubsub.subscribers.shard.size,
    // MIGRATE is refused, so it never opens one.
    migrate_cached_sockets: 0,
    tracking_total_keys: tracking.readers.keyCount,
    tracking_total_items: tracking.readers.pairCount,
    tracking_total_prefixes: tracking.listenersByPrefix.size,
    total_error_replies: stats.errorReplies,
    acl_access_denied_auth: stats.denials.auth,
    acl_access_denied_cmd: stats.denials.command,
    acl_access_denied_key: stats.denials.key,
    acl_access_denied_channel: stats.denials.channel,
  }),

  Replication: ({ replication }) => replication.info(),

  CPU() {
    const { system, user } = process.cpuUsage();
    return { used_cpu_sys: (system / 1e6).toFixed(6), used_cpu_user: (user / 1e6).toFixed(6) };
  },

  Modules: () => ({}),

  Commandstats: ({ commands, stats }) =>
    Object.fromEntries(
      commands.all.flatMap(({ id, name }) => {
        const { calls, rejected, failed, durations } = stats.of(id);
        if (calls + rejected + failed === 0) return [];
        const usPerCall = durations.count === 0 ? 0 : durations.totalUs / durations.count;
        const times = `usec=${Math.round(usPerCall * calls)},usec_per_call=${usPerCall.toFixed(2)}`;
        return [
          [`cmdstat_${name}`, `calls=${calls},${times},rejected_calls=${rejected},failed_calls=${failed}`],
        ];
      }),
    ),

  Errorstats: ({ stats }) =>
    Object.fromEntries(
      Array.from(stats.errorsByCode, ([code, count]) => [
        `errorstat_${code.replace(/[#:]/g, '_')}`,
        `count=${count}`,
      ]),
    ),

  Latencystats: ({ commands, stats }) =>
    Object.fromEntries(
      commands.all.flatMap(({ id, name }) => {
        const { durations } = stats.of(id);
        if (durations.count === 0) return [];
        const figures = PERCENTILES.map(
          (percent) => `p${percent}=${durations.percentileUs(percent).toFixed(3)}`,
        );
        return [[`latency_percentiles_usec_${name}`, figures.join(',')]];
      }),
    ),

  Cluster: () => ({ cluster_enabled: 0 }),

  Keyspace: ({ keyspace, moment }) =>
    Object.fromEntries(
      keyspace.databases
        .filter((db) => db.size > 0)
        .map((db) => [
          `db${db.index}`,
          `keys=${db.size},expires=${db.deadlines.size},avg_ttl=${averageTtlMs(db, moment.nowMs)}`,
        ]),
    ),
};

export const info: Declaration = command(
  'INFO [section...]',
  { arity: -1, flags: ALWAYS, categories: ['dangerous'] },
  (ctx, args, reply) => {
    const wanted = new Set(args.length > 1 ? args.slice(1).map(keyword) : ['default']);
    const isShown = (title: string): boolean =>
      wanted.has(title.toLowerCase()) ||
      wanted.has('all') ||
      wanted.has('everything') ||
      (wanted.has('default') && title !== 'Commandstats' && title !== 'Latencystats');
    const sections = Object.entries(SECTIONS)
      .filter(([title]) => isShown(title))
      .map(([title, section]) => {
        const lines = Object.entries(section(ctx.engine)).map(([name, value]) => `${name}:${value}\r\n`);
        return `# ${title}\r\n${lines.join('')}`;
      });
    reply.verbatim(sections.join('\r\n'));
  },
);
