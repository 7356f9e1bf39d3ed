import type { Spikes } from '../diagnostics/timings.ts';
import { failure, quoted } from '../errors.ts';
import { ADMIN, command, container, type Declaration, type Handler } from './command.ts';
import { replyWith, type Structured } from './structured-reply.ts';

const GRAPH_WIDTH = 60;

function summary(event: string, { recent, worstMs }: Spikes): string {
  const times = recent.map(([, ms]) => ms);
  return `${event} - high ${Math.max(...times)} ms, low ${Math.min(...times)} ms (all time high ${worstMs} ms)\n`;
}

const graph: Handler = (ctx, args, reply) => {
  const spikes = ctx.engine.timings.spikesByEvent.get(args[2].text());
  if (!spikes) throw failure(`No samples available for event '${quoted(args[2])}'`);
  const bars = spikes.recent.map(([atSeconds, ms]) => {
    const age = `${Math.floor(ctx.nowMs / 1000) - atSeconds}s ago`;
    return `${age.padStart(12)} ${'#'.repeat(Math.ceil((ms * GRAPH_WIDTH) / spikes.worstMs))} ${ms} ms\n`;
  });
  reply.verbatim(summary(args[2].text(), spikes) + bars.join(''));
};

const doctor: Handler = ({ engine: { timings, config } }, _args, reply) => {
  const findings = Array.from(timings.spikesByEvent, ([event, spikes]) => summary(event, spikes));
  const thresholdMs = config.settings['latency-monitor-threshold'];
  if (findings.length > 0) reply.verbatim(`${findings.join('')}\nSLOWLOG GET shows the slow commands.\n`);
  else if (thresholdMs > 0) reply.verbatim(`No command has taken ${thresholdMs} ms or more.\n`);
  else reply.verbatim('Latency monitoring is disabled. Set latency-monitor-threshold to enable it.\n');
};

const histogram: Handler = ({ engine: { commands, stats } }, args, reply) => {
  const named =
    args.length === 2 ? commands.all : args.slice(2).flatMap((name) => commands.named(name) ?? []);
  const found: Record<string, Structured> = {};
  for (const { id, name } of named.flatMap((one) => [one, ...(one.subcommands?.values() ?? [])])) {
    const { calls, durations } = stats.of(id);
    if (durations.count === 0) continue;
    const buckets = (): void => {
      const shares = durations.cumulativeShares();
      reply.map(shares.size);
      for (const [us, share] of shares) {
        reply.integer(us);
        reply.integer(Math.round(share * calls));
      }
    };
    found[name] = { calls, histogram_usec: buckets };
  }
  replyWith(reply, found);
};

export const latency: Declaration = container('LATENCY', [
  command('LATEST', { arity: 2, flags: ADMIN }, (ctx, _args, reply) => {
    const events = [...ctx.engine.timings.spikesByEvent];
    replyWith(
      reply,
      events.map(([event, { recent, worstMs }]) => [event, ...recent.at(-1)!, worstMs]),
    );
  }),

  command('HISTORY event', { arity: 3, flags: ADMIN }, (ctx, args, reply) => {
    replyWith(reply, ctx.engine.timings.spikesByEvent.get(args[2].text())?.recent ?? []);
  }),

  command('RESET [event...]', { arity: -2, flags: ADMIN }, (ctx, args, reply) => {
    const { spikesByEvent } = ctx.engine.timings;
    const events = args.length > 2 ? args.slice(2).map((event) => event.text()) : [...spikesByEvent.keys()];
    reply.integer(events.filter((event) => spikesByEvent.delete(event)).length);
  }),

  command('GRAPH event', { arity: 3, flags: ADMIN }, graph),
  command('DOCTOR', { arity: 2, flags: ADMIN }, doctor),
  command('HISTOGRAM [command...]', { arity: -2, flags: ADMIN }, histogram),
]);
