import type { Int64 } from '../../../bytes/integer.ts';
import { EMPTY_SLICE, Slice } from '../../../bytes/slice.ts';
import { Database } from '../../keyspace/database.ts';
import type { Entry } from '../../keyspace/entry.ts';
import { UNNUMBERED, type Keyspace } from '../../keyspace/keyspace.ts';
import type { Value } from '../../keyspace/value.ts';
import { StringValue } from '../../types/string.ts';
import { Arrivals } from './arrivals.ts';
import { damaged, RdbError, unsupported } from './errors.ts';
import {
  CHECKSUM_SIZE,
  FIRST_VERSION_WITH_CHECKSUM,
  NEWEST_REDIS_VERSION,
  Opcode,
  Type,
  VALKEY_VERSION,
} from './format.ts';
import { OUT_OF_BYTES, type Reading } from './input.ts';
import { moduleData, readValueInItems, readWholeValue } from './read-value.ts';
import { restoreUse } from './use.ts';

const HEADER_SIZE = 9;
const HEADER = /^(?:REDIS(\d{4})|VALKEY(\d{3}))$/;
/** About two milliseconds of work, in the bytes that `RdbInput` counts it by. */
const STEP_EFFORT = 256 * 1024;
const LONGEST_NAME_SHOWN = 128;

export interface RdbReaderOptions {
  /** Both are text. */
  readonly onAux?: (name: string, value: string) => void;
  /** Gets the source of each function library, valid only during the call. What it throws ends the reading. */
  readonly onLibrary: (source: Slice) => void;
  /** For a replica or an AOF's base, where commands that follow decide what becomes of a key whose time has passed. */
  readonly keepsOverdueKeys?: boolean;
  /** Gets each key once it is whole. The key is then removed, so a file of any size can be read. */
  readonly divertKey?: (entry: Entry) => void;
}

/** `busy`: step again. `hungry`: feed it first. `done`: the RDB has ended, and its checksum is right. */
export type Progress = 'busy' | 'hungry' | 'done';

/**
 * Loads an RDB file, as it arrives, into a keyspace that has none of its keys. Nothing is announced or
 * journaled. A key appears only once it is whole; after a failure, the keys before it stay.
 *
 * @example
 * const reader = new RdbReader(keyspace, { onLibrary });
 * for await (const chunk of file) {
 *   reader.feed(chunk);
 *   while (reader.step() === 'busy') await nextTurn();
 * }
 * reader.end();
 */
export class RdbReader {
  loadedKeys = 0;
  /** Those that were overdue, and the empty collections that old releases of Redis could leave. */
  skippedKeys = 0;
  private readonly keyspace: Keyspace;
  private readonly options: RdbReaderOptions;
  private readonly input = new Arrivals();
  private readonly reading = this.readFile();
  /** Where a collection is built, out of reach of commands and of compaction. */
  private workshop: Database | undefined;
  private isDone = false;
  private version = 0;
  private db: Database;
  /** What is known of the record that is being read. */
  private type = 0;
  private key: Slice | undefined = undefined;
  private deadline: Int64 | undefined = undefined;
  private idleSeconds: number | undefined = undefined;
  private frequency: number | undefined = undefined;

  constructor(keyspace: Keyspace, options: RdbReaderOptions) {
    this.keyspace = keyspace;
    this.options = options;
    this.db = keyspace.databases[0];
    this.workshop = new Database(keyspace, UNNUMBERED);
  }

  /** How many bytes have been loaded. Once it is done, this is where the RDB ended. */
  get offset(): number {
    return this.input.offset;
  }

  /** The chunk must stay as it is from now on. */
  feed(chunk: Buffer): void {
    this.input.add(chunk);
  }

  /** Does a bounded amount of work, between commands. After it throws, the reader is closed. */
  step(): Progress {
    if (this.isDone) return 'done';
    const { input } = this;
    try {
      if (this.workshop?.table.arena !== this.keyspace.arena) {
        throw new Error('The RDB reader was closed, or its keyspace flushed, before the end of the data');
      }
      for (input.effortLeft = STEP_EFFORT; input.effortLeft > 0 && !this.isDone;) {
        if (!input.refill()) return 'hungry';
        this.isDone = this.reading.next().done === true;
      }
    } catch (error) {
      this.close();
      throw error instanceof RdbError ? this.located(error) : error;
    } finally {
      this.keyspace.moment.release();
    }
    if (this.isDone) this.close();
    return this.isDone ? 'done' : 'busy';
  }

  /** Says that no more will be fed, once `step` is no longer busy. Throws unless the RDB is whole. */
  end(): void {
    this.close();
    if (!this.isDone) throw this.located(OUT_OF_BYTES);
  }

  /** Once it is done: the bytes that were fed and came after the RDB. */
  rest(): Buffer {
    return this.input.unread();
  }

  /** Gives up, and frees a value that was half read. */
  close(): void {
    if (this.workshop?.table.arena === this.keyspace.arena) this.keyspace.release(this.workshop);
    this.workshop = undefined;
  }

  private located({ fault, message }: RdbError): RdbError {
    const key = this.key?.text();
    const what =
      key === undefined
        ? 'the RDB'
        : `key ${JSON.stringify(this.key!.sub(0, Math.min(key.length, LONGEST_NAME_SHOWN)).utf8())}`;
    return new RdbError(fault, `Cannot load ${what} at offset ${this.offset}: ${message}`, this.offset, key);
  }

  private *readFile(): Reading {
    const { input } = this;
    yield* input.item(() => this.readHeader());
    for (;;) {
      yield* input.items(Infinity, this.readRecord);
      if (this.type === Opcode.end) break;
      this.adopt(yield* readValueInItems(input, this.type, this.workshop!.stored(EMPTY_SLICE)));
    }
    if (this.version >= FIRST_VERSION_WITH_CHECKSUM) yield* input.item(() => this.readChecksum());
  }

  private readHeader(): void {
    const [header, redisVersion, valkeyVersion] = HEADER.exec(this.input.raw(HEADER_SIZE).text()) ?? [];
    if (!header) throw damaged('it does not begin as an RDB file does');
    const version = (this.version = Number(redisVersion ?? valkeyVersion));
    if (redisVersion ? version < 1 || version > NEWEST_REDIS_VERSION : version !== VALKEY_VERSION) {
      throw unsupported(`the format ${header}`);
    }
  }

  /** Zero stands for a checksum that was not taken. */
  private readChecksum(): void {
    const stored = this.input.raw(CHECKSUM_SIZE).view();
    if (stored.some((byte) => byte !== 0) && !stored.equals(this.input.sum().digest())) {
      throw damaged('the checksum is wrong');
    }
  }

  /** Returns true at the end, and after the key of a value that takes items of its own. */
  private readonly readRecord = (): boolean => {
    const { input } = this;
    this.key = undefined;
    const type = (this.type = input.byte());
    if (type >= Opcode.keyMetadata) return this.readOpcode(type);
    const key = (this.key = input.string());
    if (type === Type.string) {
      const value = input.string();
      const entry = this.place();
      if (entry) {
        entry.reset(StringValue.code, value.length, this.deadline, false);
        value.copyTo(entry.bytes, entry.start);
      }
      this.endRecord(entry);
      return false;
    }
    // Digits and expanded strings do not outlast the reading of a value.
    if (key.bytes !== input.bytes) this.key = key.clone();
    if (this.readCollection(type)) return false;
    this.key = this.key.clone();
    return true;
  };

  /** Builds it in its own record, since nothing else runs meanwhile. False if it takes items of its own. */
  private readCollection(type: number): boolean {
    const placed = this.place();
    const entry = placed ?? this.workshop!.stored(EMPTY_SLICE);
    let isKept = false;
    try {
      const value = readWholeValue(this.input, type, entry);
      if (!value) return false;
      isKept = placed !== undefined && !value.isSpent();
    } finally {
      if (!isKept && entry.exists) entry.remove();
    }
    if (isKept && this.deadline !== undefined) entry.setDeadline(this.deadline);
    this.endRecord(isKept ? entry : undefined);
    return true;
  }

  /** Where the record goes, unless it is to be left out. */
  private place(): Entry | undefined {
    const { db, deadline } = this;
    if (deadline !== undefined && !this.options.keepsOverdueKeys && deadline < this.keyspace.moment.nowMs) {
      return undefined;
    }
    const entry = db.stored(this.key!);
    if (entry.exists) throw damaged('the key is there twice');
    db.keeper?.beforeChange(entry);
    return entry;
  }

  private adopt(value: Value): void {
    const entry = value.isSpent() ? undefined : this.place();
    entry?.takeValue(value.entry, this.deadline, false);
    value.entry.remove();
    this.endRecord(entry);
  }

  private endRecord(entry: Entry | undefined): void {
    if (entry) {
      restoreUse(entry, this.idleSeconds, this.frequency);
      this.loadedKeys++;
      if (this.options.divertKey) {
        this.options.divertKey(entry);
        entry.remove();
      }
    } else this.skippedKeys++;
    this.key = this.deadline = this.idleSeconds = this.frequency = undefined;
  }

  /** Returns true at the end. */
  private readOpcode(opcode: number): boolean {
    const { input, options } = this;
    switch (opcode) {
      case Opcode.deadlineMs:
        this.deadline = input.signed(8);
        break;
      case Opcode.deadlineSeconds:
        this.deadline = Number(input.signed(4)) * 1000;
        break;
      case Opcode.idleSeconds:
        this.idleSeconds = input.count();
        break;
      case Opcode.frequency:
        this.frequency = input.byte();
        break;
      case Opcode.database:
        this.db = this.databaseAt(input.count());
        break;
      case Opcode.sizeHint:
      case Opcode.slotInfo:
        for (let left = opcode === Opcode.sizeHint ? 2 : 3; left > 0; left--) input.count();
        break;
      case Opcode.aux: {
        const [name, value] = [input.string(), input.string()];
        options.onAux?.(name.text(), value.text());
        break;
      }
      case Opcode.library:
        options.onLibrary(input.string());
        break;
      case Opcode.moduleData:
        throw moduleData(input);
      case Opcode.earlyFunction:
        throw unsupported('a function from a release candidate of Redis 7.0');
      case Opcode.keyMetadata:
        throw unsupported(
          this.version === VALKEY_VERSION
            ? 'a cluster slot that is being imported'
            : "a module's data on a key",
        );
    }
    return opcode === Opcode.end;
  }

  private databaseAt(index: number): Database {
    const { databases } = this.keyspace;
    if (index < databases.length) return databases[index];
    throw new RdbError('unsupported', `it uses database ${index}, and 'databases' is ${databases.length}`);
  }
}
