import { release, type as osType } from 'node:os';
import { keyword } from '../../bytes/keyword.ts';
import type { Engine } from '../engine.ts';
import type { Database } from '../keyspace/database.ts';
import { REDIS_VERSION } from '../version.ts';
import { ALWAYS, command, type Declaration } from './command.ts';
import { memoryInfo } from './memory.ts';

type Section = (engine: Engine) => Record<string, string | number>;

const TTL_SAMPLES = 64;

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
    };
  },

  Clients({ clients, blocking }) {
    const all = [...clients.values()];
    return {
      connected_clients: all.length,
      blocked_clients: all.filter((client) => client.suspension).length,
      total_blocking_keys: blocking.keyCount,
    };
  },

  Memory: memoryInfo,

  Persistence: ({ keyspace }) => ({
    loading: 0,
    rdb_changes_since_last_save: keyspace.changes,
    aof_enabled: 0,
  }),

  Stats: ({ stats, pubsub }) => ({
    total_connections_received: stats.connectionsReceived,
    total_commands_processed: stats.commandsRun,
    total_net_input_bytes: stats.bytesReceived,
    total_net_output_bytes: stats.bytesSent,
    rejected_connections: stats.rejectedConnections,
    expired_keys: stats.expiredKeys,
    evicted_keys: stats.evictedKeys,
    keyspace_hits: stats.hits,
    keyspace_misses: stats.misses,
    pubsub_channels: pubsub.subscribers.channel.size,
    pubsub_patterns: pubsub.subscribers.pattern.size,
    pubsubshard_channels: pubsub.subscribers.shard.size,
    total_error_replies: stats.errorReplies,
  }),

  Replication: () => ({ role: 'master', connected_slaves: 0 }),

  CPU() {
    const { system, user } = process.cpuUsage();
    return { used_cpu_sys: (system / 1e6).toFixed(6), used_cpu_user: (user / 1e6).toFixed(6) };
  },

  Modules: () => ({}),

  Commandstats: ({ commands, stats }) =>
    Object.fromEntries(
      commands.all.flatMap(({ id, name }) => {
        const { calls, rejected, failed, timedCalls, timedMs } = stats.of(id);
        if (calls + rejected + failed === 0) return [];
        const usPerCall = timedCalls === 0 ? 0 : (timedMs * 1000) / timedCalls;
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
      (wanted.has('default') && title !== 'Commandstats');
    const sections = Object.entries(SECTIONS)
      .filter(([title]) => isShown(title))
      .map(([title, section]) => {
        const lines = Object.entries(section(ctx.engine)).map(([name, value]) => `${name}:${value}\r\n`);
        return `# ${title}\r\n${lines.join('')}`;
      });
    reply.verbatim(sections.join('\r\n'));
  },
);
