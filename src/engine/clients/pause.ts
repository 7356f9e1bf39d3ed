import type { Timer } from '../../core/clock.ts';
import type { Args } from '../commands/command.ts';
import type { Command } from '../commands/table.ts';
import type { Engine } from '../engine.ts';
import type { Client } from './client.ts';

export type PauseScope = 'write' | 'all';

/** CLIENT PAUSE: holds commands back, and runs them in order when it ends. */
export class Pause {
  scope: PauseScope | undefined = undefined;
  private readonly engine: Engine;
  private readonly postponed = new Map<Client, Args>();
  private timer: Timer | undefined = undefined;
  /** What CLIENT PAUSE has asked for. */
  private timedScope: PauseScope | undefined = undefined;
  private endsAtMs = 0;
  private isHeld = false;

  constructor(engine: Engine) {
    this.engine = engine;
  }

  /** A pause that is under way only gets longer and stricter. */
  begin(scope: PauseScope, durationMs: number): void {
    const { nowMs } = this.engine.moment;
    this.endsAtMs = Math.max(this.timedScope ? this.endsAtMs : 0, nowMs + durationMs);
    if (this.timedScope !== 'all') this.timedScope = scope;
    this.adopt();
    this.resumeIn(this.endsAtMs - nowMs);
  }

  end(): void {
    if (!this.timedScope) return;
    this.timedScope = undefined;
    this.timer?.cancel();
    this.adopt();
  }

  /** Pauses writes until the returned function is called. CLIENT UNPAUSE does not end that. */
  holdWrites(): () => void {
    this.isHeld = true;
    this.adopt();
    return () => {
      this.isHeld = false;
      this.adopt();
    };
  }

  /** Suspends the client if the pause covers this command. */
  postpones(client: Client, command: Command, args: Args): boolean {
    if (client.kind === 'slave') return false;
    const commands =
      command.name === 'exec' ? client.transaction?.queued.map((one) => one.command) : [command];
    if (this.scope !== 'all' && !commands?.some((one) => one.isWrite || one.has('may_replicate')))
      return false;
    this.postponed.set(
      client,
      args.map((arg) => arg.clone()),
    );
    client.suspension = { cancel: () => this.postponed.delete(client) };
    return true;
  }

  close(): void {
    this.timer?.cancel();
  }

  /** The commands that were held back are tried again after the present one. */
  private adopt(): void {
    this.scope = this.timedScope ?? (this.isHeld ? 'write' : undefined);
    this.engine.keyspace.freeze(this.scope !== undefined);
    if (!this.timedScope) queueMicrotask(() => this.runPostponed());
  }

  private resumeIn(delayMs: number): void {
    this.timer?.cancel();
    this.timer = this.engine.clock.setTimer(delayMs, () => this.end(), { background: true });
  }

  private runPostponed(): void {
    for (const [client, args] of Array.from(this.postponed)) {
      if (!this.postponed.delete(client)) continue;
      client.suspension = undefined;
      this.engine.dispatcher.execute(client, args, client.link.lateReply());
      if (!client.suspension) client.link.resume();
    }
  }
}
