import type { Persistence } from '../persistence/persistence.ts';

/** While the disk is stuck, further marks only make the answer less exact once it recovers. */
const MOST_MARKS = 1024;

/** Just after a full sync, or after the AOF is turned on, it has no base, and so nothing is on disk. */
export function isOnDisk({ storage, syncedPosition }: Persistence, position: number): boolean {
  return storage?.log.isSound === true && position <= syncedPosition;
}

/** Works out how much of a primary's stream is on disk, from how much of the AOF is. */
export class DiskProgress {
  private readonly persistence: Persistence;
  /** Offsets in the stream, each with the AOF's position at that time. */
  private readonly marks: { offset: number; position: number }[] = [];
  private offset = -1;

  constructor(persistence: Persistence) {
    this.persistence = persistence;
  }

  /** Takes the offset that has been applied. Returns -1 if nothing is known to be on disk. */
  syncedOffset(appliedOffset: number): number {
    const { marks } = this;
    const { isAppending, position } = this.persistence;
    if (!isAppending) return -1;
    if (marks.length === MOST_MARKS) marks.pop();
    marks.push({ offset: appliedOffset, position });
    while (marks.length > 0 && isOnDisk(this.persistence, marks[0].position))
      this.offset = marks.shift()!.offset;
    return this.offset;
  }
}
