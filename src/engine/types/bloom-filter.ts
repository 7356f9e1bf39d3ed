/**
 * A Bloom filter in a plain string, so that a Redis with no module can load it. Numbers are little-endian.
 *
 *   | "RSBF" | version: 1 | zero: 3 | error rate: 8, a double | capacity: 4 | expansion: 2 | layers: 2 |
 *   | items in the last layer: 4 | zero: 4 | each layer's bits, oldest first |
 *
 * The layers' sizes follow from the header, by `bloomLayers`. Bits are numbered as SETBIT numbers them.
 */
import type { Slice } from '../../bytes/slice.ts';
import type { Hash64 } from '../../core/murmur64.ts';
import {
  bloomHash,
  bloomLayers,
  bloomPosition,
  type BloomLayer,
  type BloomOptions,
} from '../../core/bloom.ts';
import { failure, wrongType } from '../errors.ts';
import type { Entry } from '../keyspace/entry.ts';
import { StringValue } from './string.ts';

const MAGIC = Buffer.from('RSBF').readInt32LE();
const VERSION = 1;
const VERSION_AT = 4;
const ERROR_RATE_AT = 8;
const CAPACITY_AT = 16;
const EXPANSION_AT = 20;
const LAYER_COUNT_AT = 22;
const LAST_ITEMS_AT = 24;
const HEADER_BYTES = 32;

const MOST_LAYERS = 1024;
/** Whatever `proto-max-bulk-len` allows, so that every bit's position fits in 32 bits. */
const MOST_BYTES = 2 ** 29;
export const MOST_EXPANSION = 32_768;
/** Below this, the promise would be lost to collisions of the 64-bit hash. */
export const LEAST_ERROR_RATE = 1e-18;

export type Addition = 'added' | 'present' | 'full' | 'too-large';

function lengthWith(layers: readonly BloomLayer[]): number {
  let length = HEADER_BYTES;
  for (const layer of layers) length += layer.bitCount / 8;
  return length;
}

function mostBytes(entry: Entry): number {
  return Math.min(MOST_BYTES, entry.db.keyspace.settings['proto-max-bulk-len']);
}

export class BloomFilter {
  readonly string: StringValue;
  readonly options: BloomOptions;
  private layers: BloomLayer[];
  private lastItems: number;
  /** The offsets of the bytes that have changed, apart from the count of items. */
  private edits: number[] = [];

  /** A client can write any bytes to a string, so nothing in it is believed until it is checked. */
  constructor(string: StringValue) {
    const { bytes, start } = string.entry;
    if (!BloomFilter.isIn(string)) throw wrongType();
    const version = bytes[start + VERSION_AT];
    if (version !== VERSION) throw failure(`unsupported Bloom filter version ${version}`);
    const errorRate = bytes.readDoubleLE(start + ERROR_RATE_AT);
    const capacity = bytes.readUInt32LE(start + CAPACITY_AT);
    const expansion = bytes.readUInt16LE(start + EXPANSION_AT);
    const layerCount = bytes.readUInt16LE(start + LAYER_COUNT_AT);
    const isPlausible =
      errorRate >= LEAST_ERROR_RATE &&
      errorRate < 1 &&
      capacity > 0 &&
      expansion <= MOST_EXPANSION &&
      layerCount > 0 &&
      layerCount <= (expansion === 0 ? 1 : MOST_LAYERS) &&
      string.length <= MOST_BYTES;
    this.string = string;
    this.options = { capacity, errorRate, expansion };
    this.layers = bloomLayers(this.options, isPlausible ? layerCount : 0);
    this.lastItems = bytes.readUInt32LE(start + LAST_ITEMS_AT);
    if (
      !isPlausible ||
      lengthWith(this.layers) !== string.length ||
      this.lastItems > this.lastLayer.capacity
    ) {
      throw failure('corrupted Bloom filter');
    }
  }

  /** Whether a string is meant as a filter, be it whole or not. */
  static isIn({ entry, length }: StringValue): boolean {
    return length >= HEADER_BYTES && entry.bytes.readInt32LE(entry.start) === MAGIC;
  }

  /** Gives a claimed key an empty filter. */
  static create(entry: Entry, options: BloomOptions): BloomFilter {
    const length = lengthWith(bloomLayers(options, 1));
    if (length > mostBytes(entry)) throw failure(`the filter would take more than ${mostBytes(entry)} bytes`);
    const string = StringValue.zeros(entry, length);
    const { bytes, start } = string.edit(length);
    bytes.writeInt32LE(MAGIC, start);
    bytes[start + VERSION_AT] = VERSION;
    bytes.writeDoubleLE(options.errorRate, start + ERROR_RATE_AT);
    bytes.writeUInt32LE(options.capacity, start + CAPACITY_AT);
    bytes.writeUInt16LE(options.expansion, start + EXPANSION_AT);
    bytes.writeUInt16LE(1, start + LAYER_COUNT_AT);
    const filter = new BloomFilter(string);
    filter.edits = [length - 1, ...Array(HEADER_BYTES).keys()];
    return filter;
  }

  get layerCount(): number {
    return this.layers.length;
  }

  /** Of all layers so far. */
  get capacity(): number {
    return this.layers.reduce((sum, layer) => sum + layer.capacity, 0);
  }

  get itemCount(): number {
    return this.capacity - this.lastLayer.capacity + this.lastItems;
  }

  has(item: Slice): boolean {
    return this.holds(bloomHash(item.bytes, item.start, item.end));
  }

  add(item: Slice): Addition {
    const hash = bloomHash(item.bytes, item.start, item.end);
    if (this.holds(hash)) return 'present';
    if (this.lastItems === this.lastLayer.capacity) {
      if (this.options.expansion === 0) return 'full';
      if (!this.grow()) return 'too-large';
    }
    const { bytes, start, end } = this.string.entry;
    const { hashCount, bitCount } = this.lastLayer;
    const layerAt = end - bitCount / 8;
    for (let index = 0; index < hashCount; index++) {
      const position = bloomPosition(hash, index, bitCount) >>> 0;
      bytes[layerAt + (position >>> 3)] |= 0x80 >> (position & 7);
      this.edits.push(layerAt - start + (position >>> 3));
    }
    bytes.writeUInt32LE(++this.lastItems, start + LAST_ITEMS_AT);
    return 'added';
  }

  /** The offsets of the bytes that have changed since this was last asked. A new last byte is among them. */
  takeEdits(): number[] {
    const { edits } = this;
    this.edits = [];
    for (let at = LAST_ITEMS_AT; at < LAST_ITEMS_AT + 4 && edits.length > 0; at++) edits.push(at);
    return edits;
  }

  private get lastLayer(): BloomLayer {
    return this.layers[this.layers.length - 1];
  }

  /** The newest layer is asked first, since it holds the most. */
  private holds(hash: Hash64): boolean {
    const { bytes, end } = this.string.entry;
    for (let number = this.layers.length - 1, layerAt = end; number >= 0; number--) {
      const { hashCount, bitCount } = this.layers[number];
      layerAt -= bitCount / 8;
      let index = 0;
      for (; index < hashCount; index++) {
        const position = bloomPosition(hash, index, bitCount) >>> 0;
        if ((bytes[layerAt + (position >>> 3)] & (0x80 >> (position & 7))) === 0) break;
      }
      if (index === hashCount) return true;
    }
    return false;
  }

  private grow(): boolean {
    if (this.layers.length === MOST_LAYERS) return false;
    const layers = bloomLayers(this.options, this.layers.length + 1);
    const length = lengthWith(layers);
    if (length > mostBytes(this.string.entry)) return false;
    const { bytes, start } = this.string.edit(length);
    bytes.writeUInt16LE(layers.length, start + LAYER_COUNT_AT);
    this.edits.push(length - 1, LAYER_COUNT_AT, LAYER_COUNT_AT + 1);
    this.layers = layers;
    this.lastItems = 0;
    return true;
  }
}
