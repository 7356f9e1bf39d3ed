import { CLOCK_SLACK_MS, nearInTime, randomPicks, shapeOf, unordered } from '../harness/checks.ts';
import type { Draw } from '../harness/draw.ts';
import type { Command, Family, Rule, Step } from '../harness/family.ts';
import { drawDeadline, endsSoon, TIME_UNITS } from './deadlines.ts';
import { scanRule } from './scans.ts';

const key = (draw: Draw) => draw.key();
const keys = (draw: Draw) => draw.few(() => key(draw));
const twoKeys = (draw: Draw) => [key(draw), key(draw)];
const flush = (draw: Draw) => draw.options('SYNC', 'ASYNC');

/** GT and LT between two TTLs that are about equal would turn on the milliseconds between the commands. */
function comparesWithTwin(command: Command, earlier: Step[], unitMs: number): boolean {
  const ttlMs = Number(command[2]) * unitMs;
  const isTwin = (word: string) =>
    [1, 1000].some((unit) => Math.abs(Number(word) * unit - ttlMs) < CLOCK_SLACK_MS);
  return (
    ttlMs > 0 &&
    command.some((word) => /^(GT|LT)$/i.test(word)) &&
    earlier.some(
      (step) => /^(P?EXPIRE|P?SETEX|SET|GETEX)$/i.test(step.command[0]) && step.command.some(isTwin),
    )
  );
}

function expire(option: keyof typeof TIME_UNITS): Rule {
  const unit = TIME_UNITS[option];
  return {
    args: (draw) => [key(draw), drawDeadline(draw, unit), draw.options('NX', 'XX', 'GT', 'LT')],
    unfit: (command, earlier) =>
      endsSoon(command[2], unit) || (!unit.absolute && comparesWithTwin(command, earlier, unit.unitMs)),
  };
}

export const keyspace: Family = {
  SET: { weight: 2, args: (draw) => [key(draw), draw.value()] },
  DEL: { weight: 0.5, args: keys },
  UNLINK: { weight: 0.5, args: keys },
  EXISTS: keys,
  TOUCH: keys,
  TYPE: key,
  RENAME: twoKeys,
  RENAMENX: twoKeys,
  COPY: { weight: 3, args: (draw) => [twoKeys(draw), draw.options('REPLACE', ['DB', draw.database()])] },
  MOVE: (draw) => [key(draw), draw.database()],
  SELECT: { weight: 0.5, args: (draw) => draw.database() },
  SWAPDB: { weight: 0.5, args: (draw) => [draw.database(), draw.database()] },
  FLUSHDB: { weight: 0.1, args: flush },
  FLUSHALL: { weight: 0.1, args: flush },
  DBSIZE: () => [],
  KEYS: { weight: 2, args: (draw) => draw.glob(), check: unordered() },
  SCAN: scanRule(),
  RANDOMKEY: { args: () => [], check: randomPicks(() => ['KEYS', '*']) },
  EXPIRE: expire('EX'),
  PEXPIRE: expire('PX'),
  EXPIREAT: expire('EXAT'),
  PEXPIREAT: expire('PXAT'),
  PERSIST: key,
  TTL: { args: key, check: nearInTime(1000) },
  PTTL: { args: key, check: nearInTime(1) },
  EXPIRETIME: { args: key, check: nearInTime(1000) },
  PEXPIRETIME: { args: key, check: nearInTime(1) },
  'OBJECT ENCODING': key,
  'OBJECT FREQ': { weight: 0.2, args: key },
  'OBJECT IDLETIME': {
    weight: 0.2,
    args: key,
    check: { agree: (ours, theirs) => shapeOf(ours.reply) === shapeOf(theirs.reply) },
  },
};
