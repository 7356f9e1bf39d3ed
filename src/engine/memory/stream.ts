import type { Int64 } from '../../bytes/integer.ts';
import type { Arena } from './arena.ts';
import { filled, type Box } from './region.ts';
import { StreamEntries } from './stream-entries.ts';
import { byName, Group } from './stream-group.ts';
import { StreamId } from './stream-id.ts';

const GROUPS_PER_STEP = 16;

/** All that a stream is: its entries, its counters and its consumer groups. */
export class Stream implements Box {
  readonly entries: StreamEntries;
  /** New ids come after this one, even when its entry has gone. */
  lastId = StreamId.MIN;
  /** The highest id that XDEL has removed. Trimming leaves it alone. */
  maxDeletedId = StreamId.MIN;
  entriesAdded: Int64 = 0;
  private readonly arena: Arena;
  /** Most streams have no group, and a map is as large as the rest of a small stream. */
  private named: Map<string, Group> | undefined = undefined;
  private pass: Generator<void> | undefined = undefined;

  constructor(arena: Arena) {
    this.arena = arena;
    this.entries = new StreamEntries(arena);
  }

  /** The id of the first entry, or 0-0 if there is none. */
  get firstId(): StreamId {
    return this.entries.from(StreamId.MIN)?.id ?? StreamId.MIN;
  }

  get groupCount(): number {
    return this.named?.size ?? 0;
  }

  get byteSize(): number {
    let bytes = this.entries.nodes.byteSize;
    for (const group of this.named?.values() ?? []) bytes += group.byteSize;
    return bytes;
  }

  /** The name is text. */
  group(name: string): Group | undefined {
    return this.named?.get(name);
  }

  /** In the order of their names. */
  groups(): Group[] {
    return byName(this.named?.values() ?? []);
  }

  /** For a name that is new. */
  addGroup(name: string, lastDeliveredId: StreamId, entriesRead: Int64 | undefined): Group {
    const group = new Group(this.arena, name, lastDeliveredId, entriesRead);
    (this.named ??= new Map()).set(name, group);
    return group;
  }

  /** The caller frees the group. */
  detachGroup(group: Group): void {
    this.named?.delete(group.name);
  }

  clone(): Stream {
    return filled(new Stream(this.arena), (copy) => {
      copy.lastId = this.lastId;
      copy.maxDeletedId = this.maxDeletedId;
      copy.entriesAdded = this.entriesAdded;
      copy.entries.copyFrom(this.entries);
      for (const group of this.named?.values() ?? []) {
        copy.addGroup(group.name, group.lastDeliveredId, group.entriesRead).copyFrom(group);
      }
    });
  }

  /** The place is kept here, since no number can hold it. */
  compact(cursor: number): number {
    if (cursor === 0) this.pass = this.compaction();
    if (this.pass?.next().done === false) return 1;
    this.pass = undefined;
    return 0;
  }

  releaseSome(): boolean {
    if (!this.entries.nodes.releaseSome()) return false;
    let left = GROUPS_PER_STEP;
    for (const group of this.named?.values() ?? []) {
      if (left-- === 0 || !group.releaseSome()) return false;
      this.detachGroup(group);
    }
    return true;
  }

  private *compaction(): Generator<void> {
    yield* this.entries.nodes.compaction();
    for (const group of this.named?.values() ?? []) yield* group.compaction();
  }
}
