import { formatDouble } from '../bytes/double.ts';
import { LONGEST_INTEGER, writeInteger, type Int64 } from '../bytes/integer.ts';
import { writeText, type Slice } from '../bytes/slice.ts';
import type { ByteWriter } from '../bytes/writer.ts';
import { Reply } from './reply.ts';
import { ARRAY, BULK, CR, INTEGER, LF, MAP, PUSH, SET, VERBATIM } from './symbols.ts';

const LONGEST_HEADER = LONGEST_INTEGER + 3;

/** Writes RESP2 or RESP3. */
export class RespReply extends Reply {
  out: ByteWriter;
  /** A string that would take `out` past this many bytes throws a RangeError, which fails its command. */
  maxBytes = Infinity;

  constructor(out: ByteWriter) {
    super();
    this.out = out;
  }

  mark(): number {
    return this.out.length;
  }

  rewind(mark: number): void {
    this.out.length = mark;
  }

  override ok(): void {
    this.out.text('+OK\r\n');
  }

  status(text: string): void {
    this.line('+', text);
  }

  error(text: string): void {
    this.line('-', text);
  }

  integer(value: Int64): void {
    this.header(INTEGER, value);
  }

  bulk(value: Slice): void {
    const { out } = this;
    const bytes = this.reserveString(value.length);
    out.length = endLine(bytes, value.copyTo(bytes, writeHeader(BULK, value.length, bytes, out.length)));
  }

  text(value: string): void {
    this.blob(BULK, value);
  }

  null(): void {
    this.out.text(this.protocol === 2 ? '$-1\r\n' : '_\r\n');
  }

  array(length: number): void {
    this.header(ARRAY, length);
  }

  override nullArray(): void {
    this.out.text(this.protocol === 2 ? '*-1\r\n' : '_\r\n');
  }

  override map(size: number): void {
    if (this.protocol === 2) super.map(size);
    else this.header(MAP, size);
  }

  override set(size: number): void {
    this.header(this.protocol === 2 ? ARRAY : SET, size);
  }

  override push(length: number): void {
    this.header(this.protocol === 2 ? ARRAY : PUSH, length);
  }

  override double(value: number): void {
    if (this.protocol === 2) super.double(value);
    else this.doubleText(formatDouble(value));
  }

  override doubleText(digits: string): void {
    if (this.protocol === 2) this.text(digits);
    else this.line(',', digits);
  }

  override boolean(value: boolean): void {
    if (this.protocol === 2) super.boolean(value);
    else this.line('#', value ? 't' : 'f');
  }

  override bigNumber(digits: string): void {
    if (this.protocol === 2) super.bigNumber(digits);
    else this.line('(', digits);
  }

  override verbatim(value: string, format = 'txt'): void {
    if (this.protocol === 2) super.verbatim(value);
    else this.blob(VERBATIM, `${format}:${value}`);
  }

  private reserveString(length: number): Buffer {
    const { out } = this;
    if (out.length + length > this.maxBytes) throw new RangeError(`the limit is ${this.maxBytes} bytes`);
    return out.reserve(LONGEST_HEADER + length + 2);
  }

  private header(symbol: number, value: Int64): void {
    const { out } = this;
    out.length = writeHeader(symbol, value, out.reserve(LONGEST_HEADER), out.length);
  }

  private blob(symbol: number, text: string): void {
    const { out } = this;
    const bytes = this.reserveString(text.length);
    out.length = endLine(bytes, writeText(text, bytes, writeHeader(symbol, text.length, bytes, out.length)));
  }

  /** A line break in the text would end the reply early and let the rest pass for another. */
  private line(symbol: string, text: string): void {
    const { out } = this;
    const bytes = out.reserve(text.length + 3);
    const start = writeText(symbol, bytes, out.length);
    const end = writeText(text, bytes, start);
    for (let at = start; at < end; at++) if (bytes[at] === CR || bytes[at] === LF) bytes[at] = 0x20;
    out.length = endLine(bytes, end);
  }
}

function writeHeader(symbol: number, value: Int64, bytes: Buffer, at: number): number {
  bytes[at] = symbol;
  if (typeof value !== 'number' || value < 0 || value > 99)
    return endLine(bytes, writeInteger(value, bytes, at + 1));
  const tens = Math.imul(value, 103) >> 10;
  const last = tens > 0 ? at + 2 : at + 1;
  bytes[at + 1] = 0x30 + tens;
  bytes[last] = 0x30 + value - tens * 10;
  return endLine(bytes, last + 1);
}

function endLine(bytes: Buffer, at: number): number {
  bytes[at] = CR;
  bytes[at + 1] = LF;
  return at + 2;
}
