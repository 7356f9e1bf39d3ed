import { keyword } from '../../bytes/keyword.ts';
import type { Slice } from '../../bytes/slice.ts';
import { ByteWriter } from '../../bytes/writer.ts';
import { MOST_ARGUMENTS } from '../../resp/heap-limits.ts';
import { RequestParser, type RequestLimits } from '../../resp/request-parser.ts';
import type { Args } from '../commands/command.ts';
import type { Engine } from '../engine.ts';
import { quoted } from '../errors.ts';
import type { Replayer } from '../replayer.ts';
import { DriftError, type Inbox, type Steps } from './inbox.ts';
import { inKnownForm } from './newer-forms.ts';

/** The primary has applied its own `proto-max-bulk-len`, which may be the higher. */
const LIMITS: RequestLimits = { isTrusted: true, maxBulkBytes: 2 ** 31, maxArguments: MOST_ARGUMENTS };
const COMMANDS_A_TURN = 4096;

/**
 * Applies what a primary sends after its snapshot. A transaction is kept as bytes until its EXEC has come, and
 * only then is it applied, counted in the offset and passed on, all in one go.
 */
export class CommandStream {
  private readonly engine: Engine;
  private readonly replayer: Replayer;
  private readonly parser = new RequestParser();
  private readonly transaction = new ByteWriter();
  private isAckWanted = false;

  constructor(engine: Engine, replayer: Replayer) {
    this.engine = engine;
    this.replayer = replayer;
    replayer.client.context.db = engine.keyspace.databases[engine.replication.history.databaseIndex];
  }

  /** It never returns. However often a chunk asks for an acknowledgement, one at its end answers them all. */
  *follow(inbox: Inbox, acknowledge: () => void): Steps<never> {
    const { parser } = this;
    for (let left = COMMANDS_A_TURN; ;) {
      const chunk = yield* inbox.some();
      this.replayer.client.activeAtMs = this.engine.moment.recentMs;
      parser.feed(chunk, chunk.length);
      while (this.takeNext()) {
        if (--left > 0) continue;
        left = COMMANDS_A_TURN;
        yield 'busy';
      }
      parser.release();
      if (this.isAckWanted) acknowledge();
      this.isAckWanted = false;
    }
  }

  /** Returns false until more has arrived. */
  private takeNext(): boolean {
    try {
      const args = this.parser.nextFrame(LIMITS);
      if (args) this.take(args, this.parser.frame);
      return args !== undefined;
    } catch (error) {
      throw error instanceof DriftError
        ? error
        : new DriftError(`its stream cannot be read: ${(error as Error).message}`);
    }
  }

  private take(args: Args, frame: Slice): void {
    const { transaction } = this;
    const name = nameOf(args);
    if (transaction.length === 0 && name !== 'multi') {
      this.apply(name, args);
      return this.finish(frame);
    }
    const isEdge = name === (transaction.length === 0 ? 'multi' : 'exec');
    if (!isEdge) this.check(name, args);
    transaction.slice(frame);
    if (name !== 'exec') return;
    this.applyTransaction();
    this.finish(transaction.since(0));
    transaction.clear();
  }

  /** Finds what is wrong with a transaction before any of it is applied, as far as that can be known. */
  private check(name: string, args: Args): void {
    if (name === '' || name === 'replconf') return;
    const error =
      name === 'multi' ? 'ERR MULTI calls can not be nested' : this.replayer.refusal(inKnownForm(name, args));
    if (error !== undefined) throw cannotApply(args, error);
  }

  private applyTransaction(): void {
    const parser = new RequestParser();
    parser.feed(this.transaction.bytes, this.transaction.length);
    for (let args = parser.next(LIMITS); args; args = parser.next(LIMITS)) {
      const name = nameOf(args);
      if (name !== 'multi' && name !== 'exec') this.apply(name, args);
    }
  }

  private apply(name: string, args: Args): void {
    if (name === 'replconf') this.isAckWanted = true;
    else if (name !== '') {
      const error = this.replayer.runUnsettled(inKnownForm(name, args));
      if (error !== undefined) throw cannotApply(args, error);
    }
  }

  /** A snapshot can begin as the engine settles, so by then the offset must match the data. */
  private finish(bytes: Slice): void {
    const { replication, dispatcher } = this.engine;
    replication.history.databaseIndex = this.replayer.client.context.db.index;
    replication.feeds.send(bytes);
    dispatcher.settle();
  }
}

function nameOf(args: Args): string {
  return args.length === 0 ? '' : keyword(args[0]) || '?';
}

/** Any client may read this, so it quotes no key and no value. */
function cannotApply(args: Args, error: string): DriftError {
  const cause = error.startsWith('ERR unknown command')
    ? 'Redstart has no such command'
    : error.replace(/^NOGROUP .*/s, 'NOGROUP No such key or consumer group');
  return new DriftError(`its ${quoted(args[0]).toUpperCase()} cannot be applied: ${cause}`);
}
