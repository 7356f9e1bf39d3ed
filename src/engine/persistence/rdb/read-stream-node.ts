import { parseInt64, type Int64 } from '../../../bytes/integer.ts';
import type { Slice } from '../../../bytes/slice.ts';
import { ByteWriter } from '../../../bytes/writer.ts';
import { StreamId, toUint64, type Uint64 } from '../../memory/stream-id.ts';
import type { StreamValue } from '../../types/stream.ts';
import { damaged, unsupported } from './errors.ts';
import type { RdbInput } from './input.ts';
import { ListpackReader } from './listpack.ts';
import { ENTRY_HEAD_ELEMENTS, EntryFlag, RAW_ID_SIZE } from './stream-format.ts';

/** An entry's words are all on the heap at once, where each takes many times its stored size. */
const MOST_FIELDS = 2 ** 21;
/** Names that every entry repeats count as expansion only beyond this length. */
const ORDINARY_NAME_BYTES = 64;

export function rawIdOf({ bytes, start, length }: Slice): StreamId {
  if (length !== RAW_ID_SIZE) throw damaged('a stream node has no id');
  return new StreamId(toUint64(bytes.readBigUInt64BE(start)), toUint64(bytes.readBigUInt64BE(start + 8)));
}

/** Appends the entries of one node, in one item. */
export function readStreamNode(input: RdbInput, stream: StreamValue): void {
  const base = rawIdOf(input.string());
  const node = new NodeElements(input.string());
  let liveLeft = node.count();
  const total = liveLeft + node.count();
  const names = node.words(node.fieldCount());
  const excessBytes = names.reduce(
    (bytes, name) => bytes + Math.max(0, name.length - ORDINARY_NAME_BYTES),
    0,
  );
  check(node.count() === 0);

  for (let left = total; left > 0; left--) {
    const flags = node.count();
    const id = new StreamId(sum(base.ms, node.integer()), sum(base.sequence, node.integer()));
    const sharesNames = (flags & EntryFlag.sharesNames) !== 0;
    const words = sharesNames ? node.valuesFor(names) : node.words(node.fieldCount() * 2);
    check(node.count() === ENTRY_HEAD_ELEMENTS + (sharesNames ? names.length : 1 + words.length));
    if (flags & EntryFlag.deleted) continue;
    if (!stream.data.lastId.isBefore(id)) throw damaged("a stream's entries are out of order");
    if (sharesNames) input.expand(excessBytes);
    stream.append(id, words);
    liveLeft--;
  }
  check(liveLeft === 0 && node.isAtEnd());
}

function check(isSound: boolean): void {
  if (!isSound) throw damaged('a stream node is malformed');
}

/** It wraps around at 64 bits. */
function sum(base: Uint64, difference: Int64): Uint64 {
  if (typeof base === 'number' && typeof difference === 'number') {
    const total = base + difference;
    if (total >= 0 && total <= Number.MAX_SAFE_INTEGER) return total;
  }
  return toUint64(BigInt.asUintN(64, BigInt(base) + BigInt(difference)));
}

const digits = new ByteWriter(4096);

/** Its words last until the next node is read. */
class NodeElements {
  private readonly listpack: ListpackReader;

  constructor(source: Slice) {
    this.listpack = new ListpackReader(source);
    digits.clear();
  }

  isAtEnd(): boolean {
    return this.listpack.element() === undefined;
  }

  integer(): Int64 {
    const element = this.listpack.element();
    const value = typeof element === 'object' ? parseInt64(element) : element;
    check(value !== undefined);
    return value!;
  }

  count(): number {
    const value = Number(this.integer());
    check(value >= 0);
    return value;
  }

  fieldCount(): number {
    const count = this.count();
    check(count > 0);
    if (count > MOST_FIELDS) throw unsupported(`a stream entry of more than ${MOST_FIELDS} fields`);
    return count;
  }

  words(count: number): Slice[] {
    const words: Slice[] = [];
    while (words.length < count) words.push(this.word());
    return words;
  }

  /** Each name, followed by its value. */
  valuesFor(names: readonly Slice[]): Slice[] {
    const words: Slice[] = [];
    for (const name of names) words.push(name, this.word());
    return words;
  }

  private word(): Slice {
    const element = this.listpack.element();
    if (typeof element === 'object') return element;
    check(element !== undefined);
    const start = digits.length;
    digits.integer(element!);
    return digits.since(start);
  }
}
