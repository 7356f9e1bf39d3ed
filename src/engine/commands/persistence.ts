import { keyword } from '../../bytes/keyword.ts';
import { textOfString } from '../../bytes/slice.ts';
import { NEEDS_FOLDER } from '../config/persistence-directives.ts';
import type { Context } from '../context.ts';
import { failure, syntaxError } from '../errors.ts';
import type { Jobs } from '../persistence/jobs.ts';
import { ADMIN, ALWAYS, command, type Family, type Flag, type Handler } from './command.ts';

const SAVING: readonly Flag[] = ['admin', 'noscript', 'no_async_loading'];
const NO_FOLDER = `Cannot save: ${NEEDS_FOLDER}`;
const ALREADY_SAVING = 'Background save already in progress';

function jobsOf({ engine }: Context): Jobs {
  const jobs = engine.persistence.storage?.jobs;
  if (!jobs) throw failure(NO_FOLDER);
  if (jobs.isSuspended)
    throw failure('The data cannot be saved during a full sync or a shutdown, or without the lock');
  return jobs;
}

/** A snapshot begins between commands, never within a transaction. */
function schedule(jobs: Jobs, kind: 'saves' | 'rewrites'): void {
  jobs[kind].isScheduled = true;
  queueMicrotask(() => jobs.startDue());
}

const save: Handler = (ctx, _args, reply) => {
  const jobs = jobsOf(ctx);
  if (jobs.saves.isRunning) throw failure(ALREADY_SAVING);
  jobs.postponeRewrite();
  if (ctx.engine.snapshots.isBusy) throw failure(ALREADY_SAVING);
  try {
    jobs.saveNow();
  } catch (error) {
    throw failure(`The snapshot could not be saved: ${textOfString((error as Error).message)}`);
  }
  reply.ok();
};

const saveInBackground: Handler = (ctx, args, reply) => {
  const mayWait = args.length === 2 && keyword(args[1]) === 'schedule';
  if (args.length > 1 && !mayWait) throw syntaxError();
  const jobs = jobsOf(ctx);
  if (jobs.saves.isRunning) throw failure(ALREADY_SAVING);
  if (!jobs.isBusy && ctx.mayBlock) {
    void jobs.save();
    return reply.status('Background saving started');
  }
  if (!mayWait && ctx.mayBlock) {
    throw failure(
      "Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE SCHEDULE in order to schedule a BGSAVE whenever possible.",
    );
  }
  schedule(jobs, 'saves');
  reply.status('Background saving scheduled');
};

const rewrite: Handler = (ctx, _args, reply) => {
  const jobs = jobsOf(ctx);
  if (jobs.rewrites.isRunning) throw failure('Background append only file rewriting already in progress');
  const mustWait = jobs.isBusy || !ctx.mayBlock;
  if (mustWait) schedule(jobs, 'rewrites');
  else void jobs.rewrite();
  reply.status(`Background append only file rewriting ${mustWait ? 'scheduled' : 'started'}`);
};

/** The client gets no answer unless it fails: its connection closes with the rest. */
const shutDown: Handler = (ctx, args) => {
  const { client, engine } = ctx;
  const words = new Set(args.slice(1).map(keyword));
  const isKnown = [...words].every((word) => /^(nosave|save|now|force|abort)$/.test(word));
  if (!isKnown || (words.has('save') && words.has('nosave')) || (words.has('abort') && words.size > 1))
    throw syntaxError();
  if (words.has('abort')) throw failure('No shutdown in progress.');
  const { onShutdown, dispatcher, persistence, logger } = engine;
  if (!onShutdown) throw failure("There is no server to shut down. Call the store's close()");
  if (words.has('save') && !words.has('force') && !persistence.storage) throw failure(NO_FOLDER);

  const suspension = (client.suspension = { cancel() {} });
  const saves = words.has('save') || (words.has('nosave') ? false : undefined);
  persistence.finish(saves, words.has('force')).then(onShutdown, (error: Error) => {
    logger.error(`Redstart: not shutting down, because the data is not on disk: ${error.message}`);
    if (client.suspension !== suspension) return;
    client.suspension = undefined;
    dispatcher.fail(
      client.lastCommand!,
      dispatcher.lateReply(client),
      'ERR Errors trying to SHUTDOWN. Check logs.',
    );
    client.link.resume();
  });
};

export const persistence: Family = {
  group: 'server',
  commands: [
    command('SAVE', { arity: 1, flags: [...SAVING, 'no_multi'] }, save),
    command('BGSAVE [SCHEDULE]', { arity: -1, flags: SAVING }, saveInBackground),
    command('BGREWRITEAOF', { arity: 1, flags: SAVING }, rewrite),

    command(
      'LASTSAVE',
      { arity: 1, flags: [...ALWAYS, 'fast'], categories: ['admin', 'dangerous'] },
      (ctx, _args, reply) => reply.integer(Math.floor(ctx.engine.persistence.savedAtMs / 1000)),
    ),

    command(
      'SHUTDOWN [NOSAVE|SAVE] [NOW] [FORCE] [ABORT]',
      { arity: -1, flags: [...ADMIN, 'no_multi', 'allow_busy'] },
      shutDown,
    ),
  ],
};
