import type { Args } from '../commands/command.ts';
import type { Command } from '../commands/table.ts';

/** What an argument's own objects take on the heap. */
const ARGUMENT_OVERHEAD_BYTES = 160;

/** The commands that a client has queued since MULTI. */
export class Transaction {
  readonly queued: { command: Command; args: Args }[] = [];
  /** A command was refused, so EXEC will run none. */
  isDoomed = false;
  byteSize = 0;

  add(command: Command, args: Args): void {
    if (this.isDoomed) return;
    this.queued.push({ command, args: args.map((arg) => arg.clone()) });
    for (const arg of args) this.byteSize += arg.length + ARGUMENT_OVERHEAD_BYTES;
  }
}
