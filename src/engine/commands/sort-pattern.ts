import { copyBytes, Slice } from '../../bytes/slice.ts';
import type { Database } from '../keyspace/database.ts';
import { HashValue } from '../types/hash.ts';
import { StringValue } from '../types/string.ts';

/** The word after SORT's BY or GET: `#`, `key*name` or `key*name->field`, where `*` stands for an element. */
export class SortPattern {
  readonly hasStar: boolean;
  private readonly isElement: boolean;
  private readonly prefix: Slice;
  private readonly suffix: Slice;
  private readonly field: Slice | undefined;
  /** The prefix, then room for the rest of a key's name. */
  private name: Buffer | undefined = undefined;

  constructor(word: Slice) {
    // As in Redis, nothing past a zero byte has a special meaning.
    const [text] = word.text().split('\0', 1);
    const star = text.indexOf('*');
    const arrow = text.indexOf('->', star + 1);
    const hasField = arrow >= 0 && arrow + 2 < text.length;
    this.hasStar = star >= 0;
    this.isElement = text === '#';
    this.prefix = word.sub(0, Math.max(star, 0));
    this.suffix = word.sub(star + 1, hasField ? arrow : word.length);
    this.field = hasField ? word.sub(arrow + 2) : undefined;
  }

  /** A key of the wrong type counts as missing. */
  lookUp(db: Database, element: Slice): Slice | undefined {
    if (!this.hasStar) return this.isElement ? element : undefined;
    const entry = db.read(this.keyFor(element));
    if (this.field)
      return entry?.type === HashValue.code ? new HashValue(entry).fields.get(this.field) : undefined;
    return entry?.type === StringValue.code ? entry.value() : undefined;
  }

  private keyFor({ bytes, start, end }: Slice): Slice {
    const { prefix, suffix } = this;
    const length = prefix.length + end - start + suffix.length;
    if (!this.name || this.name.length < length) {
      this.name = Buffer.allocUnsafe(length + 32);
      prefix.copyTo(this.name, 0);
    }
    return new Slice(
      this.name,
      0,
      suffix.copyTo(this.name, copyBytes(bytes, start, end, this.name, prefix.length)),
    );
  }
}
