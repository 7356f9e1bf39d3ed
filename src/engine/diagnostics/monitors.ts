import type { Client } from '../clients/client.ts';
import type { Args } from '../commands/command.ts';
import type { Command } from '../commands/table.ts';
import type { Context } from '../context.ts';
import { shortened, withoutSecrets } from './redaction.ts';

/** Escaping can make a word four times as long, so a line shows only this many of a command's bytes. */
const MOST_BYTES_SHOWN = 2 ** 20;
/** However much came before it, a word this short is shown whole. */
const SHORT_WORD_BYTES = 128;

const ESCAPES: Record<string, string | undefined> = {
  '\\': '\\\\',
  '"': '\\"',
  '\n': '\\n',
  '\r': '\\r',
  '\t': '\\t',
  '\x07': '\\a',
  '\b': '\\b',
};

function escape(byte: string): string {
  return ESCAPES[byte] ?? `\\x${byte.charCodeAt(0).toString(16).padStart(2, '0')}`;
}

function quote(words: Args): string {
  let line = '';
  for (const [index, word] of words.entries()) {
    if (line.length > MOST_BYTES_SHOWN * 8) return `${line} "... (${words.length - index} more arguments)"`;
    const text = shortened(word, Math.max(MOST_BYTES_SHOWN - line.length, SHORT_WORD_BYTES));
    line += ` "${text.replace(/[^ -~]|["\\]/g, escape)}"`;
  }
  return line;
}

function sourceOf(ctx: Context): string {
  if (ctx !== ctx.client.context) return 'lua';
  return ctx.client.link.address.replace(/^(\/.*):0$/, 'unix:$1') || 'local';
}

/** MONITOR: the clients that are shown every command. */
export class Monitors {
  isActive = false;
  private readonly clients = new Set<Client>();

  set(client: Client, isMonitor: boolean): void {
    client.isMonitor = isMonitor;
    if (isMonitor) this.clients.add(client);
    else this.clients.delete(client);
    this.isActive = this.clients.size > 0;
  }

  /** A script is shown ahead of the commands that it calls. */
  beforeCommand(ctx: Context, command: Command, args: Args): void {
    if (command.has('skip_monitor')) this.show(ctx, command, args);
  }

  afterCommand(ctx: Context, command: Command, args: Args): void {
    if (!command.has('skip_monitor') && !command.has('admin')) this.show(ctx, command, args);
  }

  private show(ctx: Context, command: Command, args: Args): void {
    const us = ctx.engine.clock.nowUs();
    const time = `${Math.floor(us / 1e6)}.${String(us % 1e6).padStart(6, '0')}`;
    const line = `${time} [${ctx.db.index} ${sourceOf(ctx)}]${quote(withoutSecrets(command, args))}`;
    for (const client of this.clients) client.link.push((reply) => reply.status(line));
  }
}
