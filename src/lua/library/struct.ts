/** Packs and unpacks binary records, with the sizes of a 64-bit little-endian machine. */
import { joined, spend } from '../runtime/budget.ts';
import { readOnlyTable, returning } from '../runtime/builtins.ts';
import { ArgumentError, LuaError } from '../runtime/errors.ts';
import { toNumber, truncate } from '../runtime/numbers.ts';
import type { LuaValue, Results } from '../runtime/table.ts';
import { textBetween } from '../runtime/text.ts';
import { checkInteger, checkNumber, checkString, MAX_VALUES, wrongType } from './arguments.ts';
import { floatFromBytes, floatToBytes, integerFromBytes, integerToBytes } from './bytes.ts';

const MAX_INTEGER_BYTES = 32;
const DEFAULT_ALIGNMENT = 8;

/** Walks through the fields of a format. */
class Layout {
  option = '';
  size = 0;
  isLittleEndian = true;
  private readonly format: string;
  /** Whether an unknown option is an error, which it is not to `size`. */
  private readonly isStrict: boolean;
  private at = 0;
  private alignment = 1;

  constructor(format: LuaValue, isStrict: boolean) {
    this.isStrict = isStrict;
    this.format = checkString(format, 1);
  }

  next(): boolean {
    while (this.at < this.format.length && this.format[this.at] !== '\0') {
      spend(8);
      const option = (this.option = this.format[this.at++]);
      if (option === '<' || option === '>') {
        this.isLittleEndian = option === '<';
      } else if (option === '!') {
        const alignment = (this.alignment = this.readCount(DEFAULT_ALIGNMENT));
        if (alignment === 0 || alignment & (alignment - 1))
          throw new LuaError(`alignment ${alignment} is not a power of 2`);
      } else if (option !== ' ') {
        this.size = this.readSize(option);
        return true;
      }
    }
    return false;
  }

  /** The bytes to skip before this field, if it would otherwise start at `offset`. */
  padding(offset: number): number {
    if (this.size === 0 || this.option === 'c') return 0;
    const boundary = Math.min(this.size, this.alignment);
    return (boundary - (offset & (boundary - 1))) & (boundary - 1);
  }

  private readSize(option: string): number {
    switch (option) {
      case 'b':
      case 'B':
      case 'x':
        return 1;
      case 'h':
      case 'H':
        return 2;
      case 'f':
        return 4;
      case 'd':
      case 'l':
      case 'L':
      case 'T':
        return 8;
      case 's':
        return 0;
      case 'c':
        return this.readCount(1);
      case 'i':
      case 'I': {
        const size = this.readCount(4);
        if (size <= MAX_INTEGER_BYTES) return size;
        throw new LuaError(`integral size ${size} is larger than limit of ${MAX_INTEGER_BYTES}`);
      }
      default:
        if (!this.isStrict && /[a-z\d]/i.test(option)) return 0;
        throw new ArgumentError(1, `invalid format option '${option}'`);
    }
  }

  private readCount(fallback: number): number {
    const { format } = this;
    let count: number | undefined;
    for (; this.at < format.length && format[this.at] >= '0' && format[this.at] <= '9'; this.at++) {
      spend(1);
      count = (count ?? 0) * 10 + Number(format[this.at]);
      if (count >= 2 ** 31) throw new LuaError('integral size overflow');
    }
    return count ?? fallback;
  }
}

function packField({ option, size, isLittleEndian }: Layout, value: LuaValue, position: number): string {
  if (option === 's') return `${checkString(value, position)}\0`;
  if (option === 'c') {
    const text = checkString(value, position);
    if (text.length < size) throw new ArgumentError(position + 1, 'string too short');
    return size === 0 ? text : textBetween(text, 0, size);
  }
  const number = checkNumber(value, position);
  if (option === 'f' || option === 'd') return floatToBytes(number, size, isLittleEndian);
  return integerToBytes(
    number >= 2 ** 63 ? Math.min(number, 2 ** 64) : truncate(number),
    size,
    isLittleEndian,
  );
}

/** `pack` reports a missing value as nil. */
function missingValue({ option }: Layout, position: number): ArgumentError {
  const error = wrongType(position, option === 's' || option === 'c' ? 'string' : 'number', undefined);
  error.argumentCount = position;
  return error;
}

function pack(...args: LuaValue[]): string {
  const layout = new Layout(args[0], true);
  let packed = '';
  for (let position = 1; layout.next();) {
    const padding = layout.padding(packed.length);
    if (padding > 0) packed += '\0'.repeat(padding);
    if (layout.option === 'x') packed += '\0';
    else if (position < args.length) packed += packField(layout, args[position], ++position);
    else throw missingValue(layout, position + 1);
  }
  return joined(packed);
}

function unpack(format: LuaValue, packed: LuaValue, start: LuaValue): Results {
  const layout = new Layout(format, true);
  const data = checkString(packed, 2);
  let at = checkInteger(start, 3, 1) - 1;
  if (at === -1) throw new ArgumentError(3, 'offset must be 1 or greater');
  const values: LuaValue[] = [];
  const claim = (size: number): number => {
    if (at < 0 || size < 0 || at + size > data.length) throw new ArgumentError(2, 'data string too short');
    return (at += size) - size;
  };
  if (format !== '') claim(0);
  while (layout.next()) {
    at += layout.padding(at);
    const { option, size, isLittleEndian } = layout;
    const from = claim(size);
    if (values.length + 4 > MAX_VALUES) throw new LuaError('stack overflow (too many results)');
    if (option === 'f' || option === 'd') {
      values.push(floatFromBytes(data, from, size, isLittleEndian));
    } else if (option === 's') {
      at = data.indexOf('\0', from) + 1;
      if (at === 0) throw new LuaError('unfinished string in data');
      spend((at - from) >> 4);
      values.push(textBetween(data, from, at - 1));
    } else if (option === 'c') {
      if (size === 0) {
        const length = toNumber(values.pop());
        if (length === undefined) throw new LuaError("format 'c0' needs a previous size");
        claim(truncate(length));
      }
      values.push(textBetween(data, from, at));
    } else if (option !== 'x') {
      values.push(integerFromBytes(data, from, size, isLittleEndian, option >= 'a'));
    }
  }
  values.push(at + 1);
  return values;
}

function size(format: LuaValue): number {
  const layout = new Layout(format, false);
  let total = 0;
  while (layout.next()) {
    if (layout.option === 's') throw new ArgumentError(1, "option 's' has no fixed size");
    if (layout.option === 'c' && layout.size === 0)
      throw new ArgumentError(1, "option 'c0' has no fixed size");
    total += layout.padding(total) + layout.size;
  }
  return total;
}

export const STRUCT_LIBRARY = readOnlyTable({
  unpack,
  ...returning('string', { pack }),
  ...returning('number', { size }),
});
