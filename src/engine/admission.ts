import type { Reply } from '../resp/reply.ts';
import type { Client } from './clients/client.ts';
import type { Args } from './commands/command.ts';
import type { Command } from './commands/table.ts';
import type { Context } from './context.ts';
import type { Engine } from './engine.ts';
import { outOfMemory, wrongArity } from './errors.ts';
import type { Gate } from './gate.ts';

/** Decides whether a command may run. A refusal is the error's text, and the checks come in Redis's order. */
export class Admission {
  private readonly engine: Engine;
  private readonly gate: Gate;

  constructor(engine: Engine, gate: Gate) {
    this.engine = engine;
    this.gate = gate;
  }

  /** For a command as a client sends it. */
  refusal(client: Client, command: Command, args: Args, sink: Reply): string | undefined {
    const { acl, config } = this.engine;
    if (!command.accepts(args.length)) return wrongArity(command.name).message;
    if (command.refusal !== undefined) return `ERR ${command.refusal}`;
    if (!client.isAuthenticated && !command.has('no_auth') && !acl.isOpen)
      return 'NOAUTH Authentication required.';
    if (client.transaction && command.has('no_multi')) return 'ERR Command not allowed inside a transaction';
    if (client.user.isRestricted) {
      const denial = acl.check(client, command, args, client.transaction ? 'multi' : 'toplevel');
      if (denial) return `NOPERM ${denial}`;
    }
    if (config.settings.maxmemory > 0 && !this.hasMemoryFor(client, command, sink))
      return outOfMemory().message;
    if (client.subscriptions && client.protocol === 2 && !command.isForSubscribers) {
      return `ERR Can't execute '${command.name}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context`;
    }
    if (client.isMonitor && (command.isWrite || command.has('readonly') || command.has('may_replicate')))
      return "ERR Replica can't interact with the keyspace";
    if (client.kind === 'slave' && command.name !== 'replconf') return 'ERR A replica may send only REPLCONF';
    return this.gate.isWatchful ? this.gate.refusal(client, command) : undefined;
  }

  /** For a command of a transaction or a script, or a blocked one that runs again. */
  refusalWithin(ctx: Context, command: Command, args: Args): string | undefined {
    const denial = ctx.client.user.isRestricted && this.engine.acl.refusalWithin(ctx, command, args);
    if (denial) return denial;
    if (command.isWrite && this.engine.journal.isFull)
      return 'ERR a script can write at most 1 GB of commands';
    return this.gate.isWatchful ? this.gate.refusal(ctx.client, command) : undefined;
  }

  /** Evicts if need be. A queued command takes memory whatever it is. */
  private hasMemoryFor(client: Client, command: Command, sink: Reply): boolean {
    const { keyspace, journal, tracking, dispatcher } = this.engine;
    const { transaction } = client;
    const hasRoom = keyspace.eviction.makeRoom();
    journal.commit();
    if (tracking.isActive) tracking.afterEviction(client, sink);
    dispatcher.isOutOfMemory = !hasRoom;
    if (hasRoom) return true;
    if (command.name === 'exec') return !transaction?.queued.some((queued) => queued.command.needsMemory);
    return transaction ? /^(discard|quit|reset)$/.test(command.name) : !command.needsMemory;
  }
}
