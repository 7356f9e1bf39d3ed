/**
 * The numbers of Redis's RDB format.
 *
 *   file:     | REDIS0010 | opcodes and records | EOF | CRC-64: 8 |
 *   record:   | opcodes for its deadline and use | type | key | value |
 *   payload:  | type | value | version: 2 | CRC-64: 8 |
 */

/** Redis 7.0's version, which every later Redis and Valkey loads. */
export const WRITTEN_VERSION = 10;
export const WRITTEN_HEADER = 'REDIS0010';
export const NEWEST_REDIS_VERSION = 14;
export const VALKEY_VERSION = 80;
export const FIRST_VERSION_WITH_CHECKSUM = 5;
export const CHECKSUM_SIZE = 8;

export function isKnownVersion(version: number): boolean {
  return version <= NEWEST_REDIS_VERSION || version === VALKEY_VERSION;
}

export const Type = {
  string: 0,
  list: 1,
  set: 2,
  sortedSetWithTextScores: 3,
  hash: 4,
  sortedSet: 5,
  earlyModule: 6,
  module: 7,
  hashZipmap: 9,
  listZiplist: 10,
  setIntset: 11,
  sortedSetZiplist: 12,
  hashZiplist: 13,
  listOfZiplists: 14,
  stream1: 15,
  hashListpack: 16,
  sortedSetListpack: 17,
  listOfListpacks: 18,
  stream2: 19,
  setListpack: 20,
  stream3: 21,
  /** Valkey 9 gives this number another layout, which is also a hash with deadlines. */
  earlyHashWithDeadlines: 22,
  earlyHashListpackWithDeadlines: 23,
  hashWithDeadlines: 24,
  hashListpackWithDeadlines: 25,
  stream4: 26,
  stream5: 27,
  array: 28,
} as const;

export const Opcode = {
  /** In Valkey 9 this number marks a cluster slot that is being imported. */
  keyMetadata: 243,
  slotInfo: 244,
  library: 245,
  earlyFunction: 246,
  moduleData: 247,
  idleSeconds: 248,
  frequency: 249,
  aux: 250,
  sizeHint: 251,
  deadlineMs: 252,
  deadlineSeconds: 253,
  database: 254,
  end: 255,
} as const;

/** What a node of `Type.listOfListpacks` holds. */
export const ListNode = { item: 1, listpack: 2 } as const;

/** The first byte of a length, or of a string that is not stored as it is. */
export const Prefix = {
  length14: 0x40,
  length32: 0x80,
  length64: 0x81,
  int8: 0xc0,
  int16: 0xc1,
  int32: 0xc2,
  compressed: 0xc3,
} as const;
