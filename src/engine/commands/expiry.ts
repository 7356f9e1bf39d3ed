import { addInt64, toInt64, type Int64 } from '../../bytes/integer.ts';
import { keyword } from '../../bytes/keyword.ts';
import { failure, quoted } from '../errors.ts';
import { exactInteger } from './arguments.ts';
import { command, FAST_READ, FAST_WRITE, type Args, type Declaration } from './command.ts';
import { toDeadline, type TimeUnit } from './deadlines.ts';
import { firstKey } from './key-specs.ts';

/** Whether a key with the `old` deadline, or none, may take the new one. */
type Condition = (old: Int64 | undefined, deadline: Int64) => boolean;

const CONDITIONS = new Map<string, Condition>([
  ['nx', (old) => old === undefined],
  ['xx', (old) => old !== undefined],
  ['gt', (old, deadline) => old !== undefined && deadline > old],
  ['lt', (old, deadline) => old === undefined || deadline < old],
]);

const FINAL_LINE_ENDS = /(?<![\r\n])[\r\n]+$/;

function parseConditions(args: Args): Condition[] {
  const words = args.slice(3).map((arg) => {
    if (CONDITIONS.has(keyword(arg))) return keyword(arg);
    throw failure(`Unsupported option ${quoted(arg, Infinity).replace(FINAL_LINE_ENDS, '')}`);
  });
  if (words.includes('nx') && words.some((word) => word !== 'nx')) {
    throw failure('NX and XX, GT or LT options at the same time are not compatible');
  }
  if (words.includes('gt') && words.includes('lt')) {
    throw failure('GT and LT options at the same time are not compatible');
  }
  return words.map((word) => CONDITIONS.get(word)!);
}

function expireCommand(name: string, amount: string, unit: TimeUnit): Declaration {
  return command(
    `${name.toUpperCase()} key ${amount} [NX|XX|GT|LT]`,
    { arity: -3, keys: firstKey('RW update'), flags: FAST_WRITE },
    (ctx, args, reply) => {
      const conditions = args.length > 3 ? parseConditions(args) : undefined;
      const deadline = toDeadline(ctx, exactInteger(args[2]), unit, name);
      const entry = ctx.db.claim(args[1]);
      if (!entry.exists || conditions?.some((holds) => !holds(entry.deadline, deadline)))
        return reply.integer(0);
      ctx.expireAt(entry, deadline);
      reply.integer(1);
    },
  );
}

function toSeconds(ms: Int64): Int64 {
  return typeof ms === 'number' ? Math.round(ms / 1000) : toInt64((ms + 500n) / 1000n)!;
}

function timeCommand(name: string, unit: TimeUnit): Declaration {
  return command(
    `${name} key`,
    { arity: 2, keys: firstKey('RO access'), flags: FAST_READ },
    (ctx, args, reply) => {
      const entry = ctx.db.inspect(args[1]);
      const deadline = entry?.deadline;
      if (deadline === undefined) return reply.integer(entry ? -1 : -2);
      const signedMs = unit === 'ex' || unit === 'px' ? addInt64(deadline, -ctx.nowMs)! : deadline;
      const ms = signedMs < 0 ? 0 : signedMs;
      reply.integer(unit === 'ex' || unit === 'exat' ? toSeconds(ms) : ms);
    },
  );
}

export const expiryCommands: Declaration[] = [
  expireCommand('expire', 'seconds', 'ex'),
  expireCommand('pexpire', 'ms', 'px'),
  expireCommand('expireat', 'unix-seconds', 'exat'),
  expireCommand('pexpireat', 'unix-ms', 'pxat'),
  timeCommand('TTL', 'ex'),
  timeCommand('PTTL', 'px'),
  timeCommand('EXPIRETIME', 'exat'),
  timeCommand('PEXPIRETIME', 'pxat'),

  command('PERSIST key', { arity: 2, keys: firstKey('RW update'), flags: FAST_WRITE }, (ctx, args, reply) => {
    const entry = ctx.db.claim(args[1]);
    if (!entry.exists || !entry.persist()) return reply.integer(0);
    ctx.changedKey(entry, 'persist');
    reply.integer(1);
  }),
];
