import { randomBytes } from 'node:crypto';
import type { Slice } from '../../bytes/slice.ts';
import type { Settings } from '../config/directives.ts';
import { Backlog } from './backlog.ts';

const NO_ID = '0'.repeat(40);

export function randomId(): string {
  return randomBytes(20).toString('hex');
}

/**
 * Where the data stands in a stream of changes. Two servers with the same id and offset hold the same data,
 * so one that is behind needs only the bytes that it lacks.
 */
export class History {
  id: string = randomId();
  offset = 0;
  /** The database that the stream has selected at `offset`. Only a replica keeps track of it. */
  databaseIndex = 0;
  /** The stream that this one branched from, and the first byte that the two do not share. */
  private formerId = NO_ID;
  private branchedAt = -1;
  private backlog: Backlog | undefined = undefined;
  private readonly settings: Settings;

  constructor(settings: Settings) {
    this.settings = settings;
  }

  /** Until then the id and the offset say nothing about the data. */
  get isRecording(): boolean {
    return this.backlog !== undefined;
  }

  /** Begins to record, for data that stands at this place in a stream. */
  restart(id: string, offset: number): void {
    this.forget();
    this.id = id;
    this.offset = offset;
    this.backlog = new Backlog();
  }

  /** For data that is no longer at any known place. */
  forget(): void {
    this.id = randomId();
    this.formerId = NO_ID;
    this.branchedAt = -1;
    this.backlog = undefined;
  }

  /** Goes on under another id. Whoever followed the old one this far, and no further, can still catch up. */
  branch(id: string): void {
    this.formerId = this.id;
    this.branchedAt = this.offset + 1;
    this.id = id;
  }

  append(bytes: Slice): void {
    this.offset += bytes.length;
    this.backlog?.append(bytes, this.settings['repl-backlog-size']);
  }

  /** What a server lacks that wants this byte next, or undefined if it needs a full sync. Bytes count from 1. */
  from(id: string, wanted: number): Iterable<Slice> | undefined {
    const isShared = id === this.id || (id === this.formerId && wanted <= this.branchedAt);
    const missing = this.offset + 1 - wanted;
    if (!this.backlog || !isShared || missing < 0 || missing > this.backlog.length) return undefined;
    return this.backlog.tail(missing);
  }

  info(): Record<string, string | number> {
    const { backlog, offset } = this;
    return {
      master_replid: this.id,
      master_replid2: this.formerId,
      master_repl_offset: offset,
      second_repl_offset: this.branchedAt,
      repl_backlog_active: backlog ? 1 : 0,
      repl_backlog_size: this.settings['repl-backlog-size'],
      repl_backlog_first_byte_offset: backlog ? offset - backlog.length + 1 : 0,
      repl_backlog_histlen: backlog?.length ?? 0,
    };
  }
}
