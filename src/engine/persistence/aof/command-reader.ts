import { Slice } from '../../../bytes/slice.ts';
import { ARRAY, BULK, CR, LF } from '../../../resp/symbols.ts';
import type { DiskFile } from '../folder/disk.ts';

const WINDOW_BYTES = 256 * 1024;
const LARGEST_COMMAND_BYTES = 2 ** 31 - 1;
const MOST_DIGITS = 10;
const ANNOTATION = 0x23; // #
const INCOMPLETE = -1;

/** A byte that no AOF could have in that place. */
export class MalformedError extends Error {
  readonly offset: number;

  constructor(message: string, offset: number) {
    super(message);
    this.offset = offset;
  }
}

/**
 * Reads an AOF's commands through a window on the file. A client's parser forgives much; this one checks every
 * byte of the framing, which is all that an AOF has to show damage by.
 */
export class CommandReader {
  private readonly file: DiskFile;
  private readonly size: number;
  private bytes: Buffer = Buffer.alloc(0);
  private windowOffset: number;
  private commandStart = 0;
  private at = 0;
  /** How many bytes the unfinished command is known to take. */
  private wantedBytes = 0;

  constructor(file: DiskFile, size: number, offset: number) {
    this.file = file;
    this.size = size;
    this.windowOffset = offset;
  }

  /** Where the next command starts. */
  get offset(): number {
    return this.windowOffset + this.commandStart;
  }

  /** Moves the window on. False if the file has no more to give, or too little for the next command. */
  advance(): boolean {
    const { offset } = this;
    const unreadBytes = this.bytes.length - this.commandStart;
    const wantedBytes = Math.max(this.wantedBytes, unreadBytes + 1);
    if (offset + wantedBytes > this.size) return false;
    if (wantedBytes > LARGEST_COMMAND_BYTES)
      throw new MalformedError('the command is longer than 2 GB', offset);
    const length = Math.min(LARGEST_COMMAND_BYTES, Math.max(unreadBytes * 2, wantedBytes + WINDOW_BYTES));
    this.bytes = this.file.read(offset, length);
    if (this.bytes.length < wantedBytes) throw new MalformedError('the file shrank as it was read', offset);
    this.windowOffset = offset;
    this.commandStart = this.wantedBytes = 0;
    return true;
  }

  /** Undefined when the window holds no more whole commands. */
  next(): Slice[] | undefined {
    const { bytes } = this;
    while (bytes[this.commandStart] === ANNOTATION) if (!this.skipAnnotation()) return undefined;
    this.at = this.commandStart;
    const count = this.readLength(ARRAY);
    if (count === INCOMPLETE) return undefined;
    if (count === 0) throw this.malformed('a command has no words', this.commandStart);
    const args: Slice[] = [];
    while (args.length < count) {
      const length = this.readLength(BULK);
      if (length === INCOMPLETE) return undefined;
      const end = this.at + length;
      args.push(new Slice(bytes, this.at, end));
      if (!this.readLineEnd(end)) return undefined;
    }
    this.commandStart = this.at;
    return args;
  }

  /** Such as the times that `aof-timestamp-enabled` adds. */
  private skipAnnotation(): boolean {
    const { bytes } = this;
    let end = this.commandStart;
    while (end < bytes.length && bytes[end] >= 0x20) end++;
    if (!this.readLineEnd(end)) return false;
    this.commandStart = this.at;
    return true;
  }

  private readLength(symbol: number): number {
    const { bytes, at: start } = this;
    if (start === bytes.length) return INCOMPLETE;
    if (bytes[start] !== symbol) throw this.malformed(`expected '${String.fromCharCode(symbol)}'`, start);
    const limit = Math.min(bytes.length, start + 1 + MOST_DIGITS);
    let length = 0;
    let at = start + 1;
    for (; at < limit && bytes[at] >= 0x30 && bytes[at] <= 0x39; at++)
      length = length * 10 + bytes[at] - 0x30;
    if (at === start + 1 && at < bytes.length) throw this.malformed('expected a length', at);
    return this.readLineEnd(at) ? length : INCOMPLETE;
  }

  private readLineEnd(at: number): boolean {
    const { bytes } = this;
    if (at < bytes.length && bytes[at] !== CR) throw this.malformed('expected the end of a line', at);
    if (at + 2 > bytes.length) {
      this.wantedBytes = at + 2 - this.commandStart;
      return false;
    }
    if (bytes[at + 1] !== LF) throw this.malformed('expected the end of a line', at + 1);
    this.at = at + 2;
    return true;
  }

  private malformed(message: string, at: number): MalformedError {
    return new MalformedError(message, this.windowOffset + at);
  }
}
