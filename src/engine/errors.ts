import type { Slice } from '../bytes/slice.ts';

/**
 * Ends a command with an error reply. It is no `Error`, since capturing a stack would cost more than the
 * command, and the dispatcher always catches it.
 */
export class CommandError {
  /** Text, starting with its code. */
  readonly message: string;

  constructor(message: string) {
    this.message = message;
  }
}

/** An error with the general code, `ERR`. */
export function failure(message: string): CommandError {
  return new CommandError(`ERR ${message}`);
}

export function wrongType(): CommandError {
  return new CommandError('WRONGTYPE Operation against a key holding the wrong kind of value');
}

export function syntaxError(): CommandError {
  return failure('syntax error');
}

export function outOfMemory(): CommandError {
  return new CommandError("OOM command not allowed when used memory > 'maxmemory'.");
}

export function noSuchKey(): CommandError {
  return failure('no such key');
}

export function wrongArity(commandName: string): CommandError {
  return failure(`wrong number of arguments for '${commandName}' command`);
}

export const LONGEST_QUOTE = 128;

/** The start of a word, for an error message. As in Redis, it stops at a zero byte. */
export function quoted(word: Slice, room = LONGEST_QUOTE): string {
  return word.sub(0, Math.min(word.length, room)).text().split('\0', 1)[0];
}

/** For a subcommand whose words its arity allows, but it does not. */
export function wrongSubcommandArity(args: readonly Slice[]): CommandError {
  const parent = args[0].text().toUpperCase();
  return failure(
    `unknown subcommand or wrong number of arguments for '${quoted(args[1])}'. Try ${parent} HELP.`,
  );
}
