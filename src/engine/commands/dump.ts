import { keyword } from '../../bytes/keyword.ts';
import { EMPTY_SLICE, type Slice } from '../../bytes/slice.ts';
import type { Context } from '../context.ts';
import { CommandError, failure, quoted, syntaxError } from '../errors.ts';
import type { Entry } from '../keyspace/entry.ts';
import { RdbError } from '../persistence/rdb/errors.ts';
import { WRITTEN_VERSION } from '../persistence/rdb/format.ts';
import { RdbInput } from '../persistence/rdb/input.ts';
import { RdbOutput } from '../persistence/rdb/output.ts';
import { openPayload, sealPayload } from '../persistence/rdb/payload.ts';
import { readValueInItems, readWholeValue } from '../persistence/rdb/read-value.ts';
import { restoreUse } from '../persistence/rdb/use.ts';
import { writeValue } from '../persistence/rdb/write-value.ts';
import { checkHeapShare } from '../types/heap-share.ts';
import { exactInteger, integer } from './arguments.ts';
import { command, GROW, READ, WRITE, type Args, type Family, type Handler } from './command.ts';
import { toDeadline } from './deadlines.ts';
import { firstKey, keyAt, type KeySpec } from './key-specs.ts';

const HIGHEST_FREQUENCY = 255;
const payloads = new RdbOutput(true, 16 * 1024);

/** Good until the next call. */
function payloadOf(ctx: Context, entry: Entry): Slice {
  payloads.compresses = ctx.engine.config.settings.rdbcompression;
  try {
    writeValue(payloads, entry);
    return sealPayload(payloads);
  } finally {
    payloads.clear();
  }
}

interface RestoreOptions {
  replaces: boolean;
  isAbsolute: boolean;
  idleSeconds: number | undefined;
  frequency: number | undefined;
}

function parseRestoreOptions(args: Args): RestoreOptions {
  const options: RestoreOptions = {
    replaces: false,
    isAbsolute: false,
    idleSeconds: undefined,
    frequency: undefined,
  };
  for (let index = 4; index < args.length; index++) {
    const word = keyword(args[index]);
    const hasValue = index + 1 < args.length;
    if (word === 'replace') options.replaces = true;
    else if (word === 'absttl') options.isAbsolute = true;
    else if (word === 'idletime' && hasValue && options.frequency === undefined) {
      options.idleSeconds = integer(args[++index]);
      if (options.idleSeconds < 0) throw failure('Invalid IDLETIME value, must be >= 0');
    } else if (word === 'freq' && hasValue && options.idleSeconds === undefined) {
      options.frequency = integer(args[++index]);
      if (options.frequency < 0 || options.frequency > HIGHEST_FREQUENCY) {
        throw failure(`Invalid FREQ value, must be >= 0 and <= ${HIGHEST_FREQUENCY}`);
      }
    } else throw syntaxError();
  }
  return options;
}

/** Builds the value as a draft. Redis gives no cause for damage, but what the engine lacks is named. */
function readDraft(ctx: Context, body: Slice, key: Slice): Entry {
  const { keyspace, config } = ctx.engine;
  const input = new RdbInput(body, config.settings['proto-max-bulk-len']);
  const draft = keyspace.drafts.stored(EMPTY_SLICE);
  try {
    const type = input.byte();
    const value = readWholeValue(input, type, draft) ?? readValueInItems(input, type, draft).next().value;
    if (value && !value.isSpent()) return draft;
  } catch (error) {
    if (!(error instanceof RdbError)) throw error;
    if (error.fault === 'unsupported') throw failure(`Cannot restore '${quoted(key)}': ${error.message}`);
  }
  throw failure('Bad data format');
}

const restore: Handler = (ctx, args, reply) => {
  const [, key, ttl, payload] = args;
  const { replaces, isAbsolute, idleSeconds, frequency } = parseRestoreOptions(args);
  const entry = ctx.db.claim(key);
  const replacesKey = entry.exists;
  if (replacesKey && !replaces) throw new CommandError('BUSYKEY Target key name already exists.');
  const ttlMs = exactInteger(ttl);
  if (ttlMs < 0) throw failure('Invalid TTL value, must be >= 0');
  const opened = openPayload(payload);
  if (!opened) throw failure('DUMP payload version or checksum are wrong');
  const draft = readDraft(ctx, opened.body, key);
  if (draft.box) checkHeapShare(ctx.engine.keyspace);
  const deadline = ttlMs === 0 ? undefined : toDeadline(ctx, ttlMs, isAbsolute ? 'pxat' : 'px', 'restore');

  if (deadline !== undefined && ctx.hasPassed(deadline)) {
    if (replacesKey) {
      ctx.remove(entry);
      ctx.propagateAs('DEL', key);
    }
    return reply.ok();
  }
  // Whoever follows the journal may be a Redis that is older than the payload.
  const isTooNew = opened.version > WRITTEN_VERSION && ctx.engine.journal.isFollowed;
  const portable = isTooNew ? payloadOf(ctx, draft) : payload;
  entry.takeValue(draft, deadline, false);
  draft.remove();
  entry.access = ctx.engine.keyspace.access.initial();
  restoreUse(entry, idleSeconds, frequency);
  ctx.engine.keyspace.report(entry.db, key, 'new');
  ctx.changedKey(entry, 'restore');
  const use = frequency === undefined ? [] : ['FREQ', frequency];
  if (idleSeconds !== undefined) use.push('IDLETIME', Math.min(idleSeconds, Number.MAX_SAFE_INTEGER));
  ctx.propagateAs('RESTORE', key, deadline ?? 0, portable, 'REPLACE', 'ABSTTL', ...use);
  reply.ok();
};

const RESTORE_ARGUMENTS = 'key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]';
const restoring = { arity: -4, keys: firstKey('OW update'), categories: ['dangerous'] };

/** Where the word KEYS stands among MIGRATE's options, which may also hold passwords; or -1. */
function keysWordAt(args: Args): number {
  for (let index = 6; index < args.length; index++) {
    const word = keyword(args[index]);
    if (word === 'keys') return index;
    if (word === 'auth') index += 1;
    else if (word === 'auth2') index += 2;
  }
  return -1;
}

const migratedKeys: KeySpec[] = [
  { ...keyAt(3, 'RW access delete'), locate: (args) => (keysWordAt(args) < 0 ? [3] : []) },
  {
    use: 'RW access delete incomplete',
    begin: { keyword: 'KEYS', from: -2 },
    extent: { last: -1, step: 1 },
    locate(args) {
      const wordAt = keysWordAt(args);
      return wordAt < 0 || args[3].length > 0 ? [] : [...args.keys()].slice(wordAt + 1);
    },
  },
];

export const dump: Family = {
  group: 'generic',
  category: 'keyspace',
  commands: [
    command('DUMP key', { arity: 2, keys: firstKey('RO access'), flags: READ }, (ctx, args, reply) => {
      const entry = ctx.db.read(args[1]);
      if (entry) reply.bulk(payloadOf(ctx, entry));
      else reply.null();
    }),

    command(`RESTORE ${RESTORE_ARGUMENTS}`, { ...restoring, flags: GROW }, restore),
    command(`RESTORE-ASKING ${RESTORE_ARGUMENTS}`, { ...restoring, flags: [...GROW, 'asking'] }, restore),

    // Redis makes it atomic by stopping until the other server answers, which would stop the host program too.
    command(
      'MIGRATE host port key|"" db timeout [COPY] [REPLACE] [AUTH password|AUTH2 username password] [KEYS key...]',
      { arity: -6, keys: migratedKeys, flags: WRITE, categories: ['dangerous'] },
      () => {
        throw failure('MIGRATE is not supported. Use DUMP here and RESTORE on the other server');
      },
    ),
  ],
};
