import { Histogram } from './diagnostics/histogram.ts';
import { Rate } from './diagnostics/rate.ts';

/** Scripts can invent error codes, so only this many different ones are counted. */
const MOST_ERROR_CODES = 128;

export class CommandStats {
  calls = 0;
  rejected = 0;
  failed = 0;
  /** Quick commands are timed only now and then. */
  readonly durations = new Histogram();
}

/** The counters that INFO shows. */
export class Stats {
  hits = 0;
  misses = 0;
  expiredKeys = 0;
  evictedKeys = 0;
  rejectedConnections = 0;
  commandsRun = 0;
  errorReplies = 0;
  connectionsReceived = 0;
  bytesReceived = 0;
  bytesSent = 0;
  commandRate = new Rate();
  inputRate = new Rate();
  outputRate = new Rate();
  /** What users were denied. */
  denials = { auth: 0, command: 0, key: 0, channel: 0 };
  /** By a command's id. */
  commands: (CommandStats | undefined)[] = [];
  errorsByCode = new Map<string, number>();

  of(commandId: number): CommandStats {
    return (this.commands[commandId] ??= new CommandStats());
  }

  sampleRates(nowMs: number): void {
    this.commandRate.sample(nowMs, this.commandsRun);
    this.inputRate.sample(nowMs, this.bytesReceived);
    this.outputRate.sample(nowMs, this.bytesSent);
  }

  countError(message: string): void {
    this.errorReplies++;
    const code = /^\S{1,32}(?= )/.exec(message)?.[0] ?? 'ERR';
    const count = this.errorsByCode.get(code);
    if (count !== undefined || this.errorsByCode.size < MOST_ERROR_CODES) {
      this.errorsByCode.set(code, (count ?? 0) + 1);
    }
  }

  reset(): void {
    Object.assign(this, new Stats());
  }
}
