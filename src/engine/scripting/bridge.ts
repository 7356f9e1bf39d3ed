import { formatDouble } from '../../bytes/double.ts';
import { Slice } from '../../bytes/slice.ts';
import { ByteWriter } from '../../bytes/writer.ts';
import { ensureStackRoom, LuaError, LuaTable, reserve, spend, type LuaValue } from '../../lua/index.ts';
import type { Command } from '../commands/table.ts';
import { Context } from '../context.ts';
import { countedError, LuaReply, tagged } from './lua-reply.ts';

/** The fuel that a command burns. One that may be slow burns enough for the clock to be read every few calls. */
const QUICK_CALL_COST = 128;
const SLOW_CALL_COST = 4096;
const SCRATCH_BYTES = 16 * 1024;
const MOST_KNOWN_NAMES = 1024;

/** A command as scripts spell it. */
interface Name {
  word: Slice;
  command: Command;
}

/** The error that a function of the `redis` table raises. */
export function apiError(message: string): LuaError {
  return new LuaError(tagged('err', `ERR ${message}`), 0);
}

/** Carries the running script's commands to the dispatcher, and their answers back. */
export class Bridge {
  readonly reply = new LuaReply();
  private context: Context | undefined = undefined;
  private isReadOnly = false;
  private readonly scratch = new ByteWriter(SCRATCH_BYTES);
  private readonly names = new Map<string, Name>();

  open({ engine, client, db }: Context, isReadOnly: boolean): void {
    this.context = new Context(engine, client, db);
    this.context.mayBlock = false;
    this.isReadOnly = isReadOnly;
    this.reply.protocol = 2;
  }

  close(): void {
    this.context = undefined;
    this.scratch.clear();
  }

  /** Runs a command. An error comes back as a table, and `reply.isError` tells it from one within an answer. */
  call(values: readonly LuaValue[]): LuaValue {
    const { context, reply } = this;
    if (!context) throw apiError('commands can only be called while a script or function runs');
    ensureStackRoom();
    const name = typeof values[0] === 'string' ? this.names.get(values[0]) : undefined;
    const args = this.words(values, name?.word);
    if (typeof args === 'string') return this.failure(tagged('err', `ERR ${args}`));
    const command = name ? name.command : this.find(context, args);
    if (!command) return this.refuse(context, undefined, 'Unknown Redis command called from script');
    const refusal = this.refusal(command, args.length);
    if (refusal) return this.refuse(context, command, refusal);

    spend(command.isQuick ? QUICK_CALL_COST + args.length : SLOW_CALL_COST);
    reply.begin(command.isWrite);
    context.engine.dispatcher.run(context, command, args, reply);
    return reply.take();
  }

  /** Whether the script's client may run this command. */
  permits(values: readonly LuaValue[]): boolean {
    const args = this.words(values, undefined);
    if (typeof args === 'string') throw apiError(args);
    if (!this.context?.engine.commands.find(args))
      throw apiError('Invalid command passed to redis.acl_check_cmd()');
    // Every client is the default user, who may run anything.
    return true;
  }

  private refusal(command: Command, wordCount: number): string | undefined {
    if (!command.accepts(wordCount)) return 'Wrong number of args calling Redis command from script';
    if (!command.isForScripts) return 'This Redis command is not allowed from script';
    if (this.isReadOnly && (command.isWrite || command.has('may_replicate'))) {
      return 'Write commands are not allowed from read-only scripts.';
    }
    return undefined;
  }

  private refuse({ engine: { stats } }: Context, command: Command | undefined, reason: string): LuaTable {
    if (command) stats.of(command.id).rejected++;
    stats.countError(`ERR ${reason}`);
    return this.failure(countedError(`ERR ${reason}`));
  }

  private failure(error: LuaTable): LuaTable {
    spend(QUICK_CALL_COST);
    this.reply.isError = true;
    return error;
  }

  private find({ engine }: Context, args: Slice[]): Command | undefined {
    const command = engine.commands.find(args);
    if (
      command &&
      !command.subcommands &&
      !command.name.includes('|') &&
      this.names.size < MOST_KNOWN_NAMES
    ) {
      this.names.set(args[0].text(), { word: args[0].clone(), command });
    }
    return command;
  }

  /** The values as a command's words, which last until the next call, or else what is wrong with them. */
  private words(values: readonly LuaValue[], name: Slice | undefined): Slice[] | string {
    if (values.length === 0) return 'Please specify at least one argument for this redis lib call';
    const { scratch } = this;
    scratch.length = 0;
    // oxlint-disable-next-line unicorn/no-new-array -- growing by push would allocate twice on the hottest path
    const words = new Array<Slice>(values.length);
    if (name) words[0] = name;
    for (let at = name ? 1 : 0; at < values.length; at++) {
      const value = values[at];
      const start = scratch.length;
      if (typeof value === 'string') {
        if (start + value.length > SCRATCH_BYTES) this.charge(value.length);
        scratch.text(value);
      } else if (typeof value !== 'number') {
        return 'Lua redis lib command arguments must be strings or integers';
      } else if (Number.isSafeInteger(value)) {
        scratch.integer(value + 0);
      } else {
        scratch.text(Number.isNaN(value) ? '-nan' : formatDouble(value));
      }
      words[at] = scratch.since(start);
    }
    return words;
  }

  /** The words lie outside the heap, where the budget sees them only when told their whole size. */
  private charge(bytes: number): void {
    const { scratch } = this;
    reserve(scratch.length + bytes > scratch.bytes.length ? scratch.length + bytes : bytes);
  }
}
