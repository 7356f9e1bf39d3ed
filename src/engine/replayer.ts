import { SilentReply } from '../resp/reply.ts';
import type { Client, Link } from './clients/client.ts';
import type { Args } from './commands/command.ts';
import type { Command } from './commands/table.ts';
import type { Engine } from './engine.ts';
import { wrongArity } from './errors.ts';

/** What a record of changes may hold besides writes and messages. */
const FRAMING = new Set(['select', 'multi', 'exec', 'ping', 'script|load', 'script|flush']);

class FirstError extends SilentReply {
  message: string | undefined = undefined;

  override error(message?: string): void {
    this.message ??= message;
  }
}

/**
 * Runs recorded commands: an AOF's, or a primary's. They were admitted once, so no limit, permission or gate
 * stops them, and from now until `close` no key expires or is evicted unless they say so.
 *
 * @example
 * const replayer = new Replayer(engine, 'aof');
 * for (const args of commands) if (replayer.run(args) !== undefined) break;
 * replayer.close();
 */
export class Replayer {
  readonly client: Client;
  private readonly engine: Engine;
  private readonly reply = new FirstError();
  private releaseKeys: (() => void) | undefined;

  /** `link` is what CLIENT LIST shows of it, and what CLIENT KILL closes. */
  constructor(engine: Engine, kind: 'aof' | 'master', link: Partial<Link> = {}) {
    this.engine = engine;
    const idle = { address: '', localAddress: '', inputBytes: 0, outputBytes: 0 };
    const deaf = { lateReply: () => this.reply, resume() {}, push() {}, close: () => this.close() };
    this.client = engine.connect({ ...idle, ...deaf, ...link }, { isTrusted: true });
    this.client.kind = kind;
    this.releaseKeys = engine.keyspace.expiry.hold();
  }

  /** Between MULTI and EXEC, commands are only queued. */
  get isInTransaction(): boolean {
    return this.client.transaction !== undefined;
  }

  /** Returns the error if the command, or any of a transaction's, failed or is not one that could be recorded. */
  run(args: Args): string | undefined {
    const error = this.runUnsettled(args);
    this.engine.dispatcher.settle();
    return error;
  }

  /** For a caller that has something to do before the change is handed on. It then calls `Dispatcher.settle`. */
  runUnsettled(args: Args): string | undefined {
    const { client, engine, reply } = this;
    const command = engine.commands.find(args);
    if (!command?.accepts(args.length) || !isRecordable(command)) return this.refusal(args);
    client.lastCommand = command;
    if (client.transaction && !command.isNeverQueued) {
      client.transaction.add(command, args);
      return undefined;
    }

    const { keyspace, dispatcher } = engine;
    reply.message = undefined;
    client.context.mayBlock = dispatcher.isOutOfMemory = false;
    keyspace.recordsAccess = keyspace.expiry.isReplaying = true;
    dispatcher.run(client.context, command, args, reply);
    keyspace.expiry.isReplaying = false;
    return reply.message;
  }

  /** The error for words that would not even be tried. */
  refusal(args: Args): string | undefined {
    const command = this.engine.commands.find(args);
    if (!command) return this.engine.commands.unknown(args).message;
    if (!command.accepts(args.length)) return wrongArity(command.name).message;
    return isRecordable(command) ? undefined : `ERR '${command.name}' is not a command that changes data`;
  }

  /** Drops a transaction that has not ended. */
  close(): void {
    this.engine.disconnect(this.client);
    this.releaseKeys?.();
    this.releaseKeys = undefined;
  }
}

function isRecordable(command: Command): boolean {
  return command.isWrite || command.has('may_replicate') || FRAMING.has(command.name);
}
