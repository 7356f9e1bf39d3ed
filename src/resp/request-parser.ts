import { parseInt64 } from '../bytes/integer.ts';
import { EMPTY_SLICE, Slice } from '../bytes/slice.ts';
import { splitWords } from '../bytes/split-words.ts';
import { ARRAY, BULK, CR, LF } from './symbols.ts';

/** The stream cannot be read any further. The message is Redis's, without its "Protocol error" opening. */
export class ProtocolError extends Error {}

export interface RequestLimits {
  /** Until a client has authenticated, its commands must be tiny. */
  isTrusted: boolean;
  maxBulkBytes: number;
}

const LONGEST_LINE = 64 * 1024;
const UNTRUSTED_ARGUMENTS = 10;
const UNTRUSTED_BULK_BYTES = 16 * 1024;
/** Each argument costs heap, so their number is bounded as well as their bytes. */
const MOST_ARGUMENTS = 2 ** 23;
const INCOMPLETE = -Infinity;
const NO_BYTES = EMPTY_SLICE.bytes;

/**
 * Turns a byte stream into commands, as arrays of bulk strings or as inline words. Arguments are ranges of
 * the chunks that were fed, and nothing is allocated for a declared length until its bytes have arrived.
 */
export class RequestParser {
  private bytes = NO_BYTES;
  private at = 0;
  private end = 0;
  /** Chunks that follow `bytes`. They are joined once, when they complete the argument being read. */
  private backlog: Buffer[] = [];
  private backlogBytes = 0;
  private wantedBytes = 0;

  /** The command being read: its arguments so far, their bytes, and how many are to come. */
  private args: Slice[] = [];
  private argumentBytes = 0;
  private missing = 0;
  /** How many of `args` are known not to lie in a chunk that the caller will reuse. */
  private keptArguments = 0;
  private isBorrowed = false;

  /** Bytes received and not yet returned as a command. */
  get bufferedBytes(): number {
    return this.end - this.at + this.backlogBytes + this.argumentBytes;
  }

  /** The parser reads `chunk` in place. Call `release` before reusing it. */
  feed(chunk: Buffer, length: number): void {
    if (this.at === this.end && this.backlogBytes === 0) {
      this.bytes = chunk;
      this.at = 0;
      this.end = length;
      this.isBorrowed = true;
    } else {
      this.backlog.push(Buffer.copyBytesFrom(chunk, 0, length));
      this.backlogBytes += length;
    }
  }

  /** Copies whatever is still needed out of the last chunk. */
  release(): void {
    const { args, isBorrowed } = this;
    if (isBorrowed && this.missing > 0) {
      for (let index = this.keptArguments; index < args.length; index++) args[index] = args[index].clone();
    }
    this.keptArguments = args.length;
    this.isBorrowed = false;
    if (this.at === this.end) this.adopt(NO_BYTES);
    else if (isBorrowed) this.adopt(Buffer.copyBytesFrom(this.bytes, this.at, this.end - this.at));
  }

  /** The next whole command, or undefined until more arrives. Throws ProtocolError. */
  next(limits: RequestLimits): Slice[] | undefined {
    return this.readCommand(limits) ?? (this.joinBacklog() ? this.readCommand(limits) : undefined);
  }

  private readCommand(limits: RequestLimits): Slice[] | undefined {
    while (this.missing === 0) {
      if (this.at === this.end) return undefined;
      if (this.bytes[this.at] === ARRAY) {
        if (!this.readArrayHeader(limits)) return undefined;
      } else {
        const words = this.readInline();
        if (words?.length !== 0) return words;
      }
    }
    return this.readArguments(limits) ? this.args : undefined;
  }

  private adopt(bytes: Buffer): void {
    this.bytes = bytes;
    this.at = 0;
    this.end = bytes.length;
  }

  private joinBacklog(): boolean {
    if (this.backlogBytes === 0 || this.end - this.at + this.backlogBytes < this.wantedBytes) return false;
    this.adopt(Buffer.concat([this.bytes.subarray(this.at, this.end), ...this.backlog]));
    this.backlog = [];
    this.backlogBytes = 0;
    this.wantedBytes = 0;
    return true;
  }

  private readArrayHeader(limits: RequestLimits): boolean {
    const count = this.readLength('too big mbulk count string');
    if (count === INCOMPLETE) return false;
    if (!(count <= MOST_ARGUMENTS)) throw new ProtocolError('invalid multibulk length');
    if (count > UNTRUSTED_ARGUMENTS && !limits.isTrusted) {
      throw new ProtocolError('unauthenticated multibulk length');
    }
    this.missing = Math.max(count, 0);
    this.args = [];
    this.keptArguments = 0;
    return true;
  }

  private readArguments(limits: RequestLimits): boolean {
    const { bytes, end, args } = this;
    for (; this.missing > 0; this.missing--) {
      const header = this.at;
      if (header === end) return false;
      const length = this.readLength('too big bulk count string');
      if (length === INCOMPLETE) return false;
      if (bytes[header] !== BULK) {
        throw new ProtocolError(`expected '$', got '${String.fromCharCode(bytes[header])}'`);
      }
      if (!(length >= 0 && length <= limits.maxBulkBytes)) throw new ProtocolError('invalid bulk length');
      if (length > UNTRUSTED_BULK_BYTES && !limits.isTrusted) {
        throw new ProtocolError('unauthenticated bulk length');
      }
      const start = this.at;
      if (start + length + 2 > end) {
        this.wantedBytes = start + length + 2 - header;
        this.at = header;
        return false;
      }
      args.push(new Slice(bytes, start, start + length));
      this.at = start + length + 2;
      this.argumentBytes += this.at - header;
    }
    this.argumentBytes = 0;
    return true;
  }

  /** Consumes a header line and returns its number: NaN if it is malformed, INCOMPLETE if it has not ended. */
  private readLength(tooLong: string): number {
    const { bytes, end } = this;
    const first = this.at + 1;
    let length = 0;
    let at = first;
    for (; at < end && at < first + 9 && bytes[at] >= 0x30 && bytes[at] <= 0x39; at++) {
      length = length * 10 + bytes[at] - 0x30;
    }
    if (at + 1 < end && bytes[at] === CR && (at === first + 1 || bytes[first] > 0x30)) {
      this.at = at + 2;
      return length;
    }
    const lineEnd = this.findLineEnd(CR, tooLong);
    if (lineEnd < 0 || lineEnd + 1 === end) return INCOMPLETE;
    this.at = lineEnd + 2;
    return Number(parseInt64(new Slice(bytes, first, Math.max(first, lineEnd))));
  }

  private readInline(): Slice[] | undefined {
    const lineEnd = this.findLineEnd(LF, 'too big inline request');
    if (lineEnd < 0) return undefined;
    const words = splitWords(new Slice(this.bytes, this.at, lineEnd).text());
    if (!words) throw new ProtocolError('unbalanced quotes in request');
    this.at = lineEnd + 1;
    return words.map((word) => Slice.fromText(word));
  }

  private findLineEnd(terminator: number, tooLong: string): number {
    const { bytes } = this;
    const limit = Math.min(this.end, this.at + LONGEST_LINE + 1);
    for (let at = this.at; at < limit; at++) if (bytes[at] === terminator) return at;
    if (limit - this.at > LONGEST_LINE) throw new ProtocolError(tooLong);
    return -1;
  }
}
