import { appendFileSync } from 'node:fs';
import type { Logger } from '../core/backend.ts';
import type { Settings } from '../engine/config/directives.ts';

/** With `info`, it also hears what `loglevel` allows below a warning, such as that the server is ready. */
export interface ServerLogger extends Logger {
  info?(message: string): void;
}

const LEVELS = ['debug', 'verbose', 'notice', 'warning', 'nothing'];
const QUIET_MS = 60_000;

/** Sends what `loglevel` allows to `logfile`, or else to a logger. */
export class Log implements Logger {
  private readonly logger: ServerLogger;
  private settings: Settings | undefined;
  private path: string | undefined;
  private isFileFailing = false;
  private readonly repeats = new Map<string, { quietUntilMs: number; skipped: number }>();

  constructor(logger: ServerLogger) {
    this.logger = logger;
  }

  configure(settings: Settings, path: string | undefined): void {
    this.settings = settings;
    this.path = path;
  }

  verbose(message: string): void {
    this.write('verbose', 'info', message);
  }

  notice(message: string): void {
    this.write('notice', 'info', message);
  }

  warn(message: string): void {
    this.write('warning', 'warn', message);
  }

  error(message: string): void {
    this.write('warning', 'error', message);
  }

  /** For what a client can cause at will: each kind is logged once a minute, with a count of the rest. */
  warnSparingly(kind: string, message: string): void {
    const last = this.repeats.get(kind);
    if (last && performance.now() < last.quietUntilMs) {
      last.skipped++;
      return;
    }
    this.repeats.set(kind, { quietUntilMs: performance.now() + QUIET_MS, skipped: 0 });
    this.warn(last?.skipped ? `${message} (and ${last.skipped} more since the last such line)` : message);
  }

  private write(level: Settings['loglevel'], method: keyof ServerLogger, message: string): void {
    if (LEVELS.indexOf(level) < LEVELS.indexOf(this.settings?.loglevel ?? 'notice')) return;
    if (!this.append(`${new Date().toISOString()} [${process.pid}] ${level}: ${message}\n`))
      this.logger[method]?.(message);
  }

  /** The file is opened for each line, so that it can be rotated with no signal. */
  private append(line: string): boolean {
    if (this.path === undefined) return false;
    try {
      appendFileSync(this.path, line);
      this.isFileFailing = false;
      return true;
    } catch (error) {
      if (!this.isFileFailing)
        this.logger.warn(`Redstart: cannot write the logfile: ${(error as Error).message}`);
      this.isFileFailing = true;
      return false;
    }
  }
}
