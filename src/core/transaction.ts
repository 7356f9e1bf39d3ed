import { setTimeout as sleep } from 'node:timers/promises';
import type { Argument, Backend, BytesReply, Command, PrivateConnection, Reply } from './backend.ts';
import { refusalOf } from './commands.ts';
import type { Context } from './context.ts';
import { invalidArgument, RedstartError, Refusal, unsendableArgument } from './errors.ts';
import { checkFunction } from './options.ts';

/** What the function given to `store.transaction` works with. */
export interface Transaction {
  /** Runs a command now. Use it to read: a write made here is not part of the transaction. */
  call(name: string, ...args: Argument[]): Promise<Reply>;
  callBytes(name: string, ...args: Argument[]): Promise<BytesReply>;
  /** Adds a command to the transaction. `reply` is set once the transaction has run. */
  queue(name: string, ...args: Argument[]): { readonly reply: Reply | undefined };
}

interface Queued {
  command: Command;
  result: { reply: Reply | undefined };
}

/** A function slower than the timeout still gets this many tries. */
const FEWEST_ATTEMPTS = 5;
const LONGEST_PAUSE_MS = 100;

const ignore = (): void => {};

export async function runTransaction<Result>(
  { backend, timeoutMs }: Context,
  keys: readonly Argument[],
  body: (tx: Transaction) => Result | Promise<Result>,
): Promise<Result> {
  if (!Array.isArray(keys)) throw invalidArgument('A transaction takes an array of the keys to watch');
  checkFunction("A transaction's body", body);
  const giveUpAtMs = performance.now() + timeoutMs;
  for (let attempts = 1; ; attempts++) {
    const outcome = await attempt(backend, keys, body);
    if (outcome instanceof Refusal) {
      if (performance.now() >= giveUpAtMs) throw outcome;
    } else if (outcome) {
      return outcome.result;
    } else if (attempts >= FEWEST_ATTEMPTS && performance.now() >= giveUpAtMs) {
      throw new RedstartError('CONFLICT', `The watched keys changed during each of ${attempts} attempts`);
    }
    await sleep(Math.random() * Math.min(LONGEST_PAUSE_MS, 2 ** attempts));
  }
}

/** Resolves to undefined when a watched key changed, and to a `Refusal` when the keys are moving to another server. */
async function attempt<Result>(
  backend: Backend,
  keys: readonly Argument[],
  body: (tx: Transaction) => Result | Promise<Result>,
): Promise<{ result: Result } | Refusal | undefined> {
  const queued: Queued[] = [];
  let ended = false;
  const checked = (command: Command): Command => {
    const refusal = ended ? invalidArgument('This transaction has ended') : refusalOf(command);
    if (refusal) throw refusal;
    return command;
  };
  const tx: Transaction = {
    call: async (...command) => backend.call(checked(command)),
    callBytes: async (...command) => backend.callBytes(checked(command)),
    queue(...command) {
      // Found any later, a bad word would drop this command and let the others commit.
      const bad = checked(command).findIndex((word) => !isArgument(word));
      if (bad >= 0) throw unsendableArgument(bad, command[bad]);
      const result = { reply: undefined };
      queued.push({ command, result });
      return result;
    },
  };

  // Each key alone, so that all of them are checked.
  const slotOf = (commands: Command[]): number | undefined =>
    backend.network?.commonSlot([...keys.map((key) => ['WATCH', key]), ...commands]);
  let connection: PrivateConnection | undefined;
  let isInBody = false;
  try {
    if (keys.length > 0) {
      connection = await backend.lease(slotOf([]));
      await connection.call(['WATCH', ...keys]);
    }
    isInBody = true;
    const result = await body(tx);
    isInBody = false;
    ended = true;
    const slot = slotOf(queued.map(({ command }) => command));
    connection ??= await backend.lease(slot);
    // Awaited, since the commands would run one by one on a server that refuses MULTI.
    await connection.call(['MULTI']);
    return (await commit(connection, queued)) ? { result } : undefined;
  } catch (error) {
    ended = true;
    connection?.call(['UNWATCH']).catch(ignore);
    if (error instanceof Refusal && !isInBody) return error;
    throw error;
  } finally {
    connection?.release();
  }
}

async function commit(connection: PrivateConnection, queued: Queued[]): Promise<boolean> {
  // EXEC waits until every command is known to be queued, so a failure before it changes nothing.
  try {
    await Promise.all(queued.map(({ command }) => connection.call(command)));
  } catch (error) {
    connection.call(['DISCARD']).catch(ignore);
    throw error instanceof RedstartError && error.code === 'OUTCOME_UNKNOWN' ? error.cause : error;
  }
  const replies = (await connection.call(['EXEC'])) as (Reply | RedstartError)[] | null;
  if (replies === null) return false;
  let failure: RedstartError | undefined;
  for (const [index, reply] of replies.entries()) {
    if (reply instanceof RedstartError) {
      const message = `${reply.message} (in queued command ${index + 1}; the others ran)`;
      failure ??= new RedstartError('COMMAND_FAILED', message, { cause: reply });
    } else {
      queued[index].result.reply = reply;
    }
  }
  if (failure) throw failure;
  return true;
}

function isArgument(word: unknown): boolean {
  const type = typeof word;
  return type === 'string' || type === 'number' || type === 'bigint' || word instanceof Uint8Array;
}
