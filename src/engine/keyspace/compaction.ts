import type { Clock, Timer } from '../../core/clock.ts';
import type { Chores } from '../chores.ts';
import { OutOfMemoryError, type Arena } from '../memory/arena.ts';
import type { Box } from '../memory/region.ts';
import type { Keyspace } from './keyspace.ts';
import { isVolatile } from './record.ts';

/** A pass is worth its cost once this many bytes, and this share of the data's size, lie unused in pages. */
const LEAST_WASTE_BYTES = 8 * 2 ** 20;
const LEAST_WASTE_SHARE = 0.25;
/** Whoever sets `maxmemory` has sized a machine by it. */
const LEAST_WASTE_SHARE_UNDER_A_LIMIT = 0.125;
/** Data is being emptied while it loses this share of its size from one look to the next. */
const EMPTYING_SHARE = 0.001;
const LOOK_INTERVAL_MS = 100;

/**
 * Gives memory back when sizes have changed or most keys have gone. A page can go only when it is empty, so
 * a pass in the background walks the data and moves whatever lies in the emptiest pages into the others.
 * It waits while the data is being emptied, as a queue is by its workers, since what it moved would soon go.
 */
export class Compaction {
  private readonly keyspace: Keyspace;
  private readonly clock: Clock;
  private readonly chores: Chores;
  private pass: Generator<void> | undefined = undefined;
  /** The waste that the last pass could not remove, which is no reason for another. */
  private stubbornBytes = 0;
  private lastLook = { atMs: -Infinity, usedBytes: 0, heldBytes: 0, isEmptying: false };
  private nextLook: Timer | undefined = undefined;

  constructor(keyspace: Keyspace, clock: Clock, chores: Chores) {
    this.keyspace = keyspace;
    this.clock = clock;
    this.chores = chores;
  }

  startIfWorthwhile(): void {
    const { heldBytes, usedBytes } = this.keyspace.arena;
    this.stubbornBytes = Math.min(this.stubbornBytes, heldBytes - usedBytes);
    const wasteBytes = heldBytes - usedBytes - this.stubbornBytes;
    const hasLimit = this.keyspace.settings.maxmemory > 0;
    const share = hasLimit ? LEAST_WASTE_SHARE_UNDER_A_LIMIT : LEAST_WASTE_SHARE;
    const shouldWait = !hasLimit && this.isEmptying();
    if (wasteBytes <= LEAST_WASTE_BYTES || wasteBytes <= usedBytes * share) return;
    if (!shouldWait) this.start();
    else this.nextLook ??= this.clock.setTimer(LOOK_INTERVAL_MS, this.lookAgain, { background: true });
  }

  close(): void {
    this.nextLook?.cancel();
  }

  start(): void {
    if (this.pass) return;
    const { arena } = this.keyspace;
    const pass = (this.pass = this.walk(arena));
    this.chores.start(() => {
      if (arena === this.keyspace.arena && hasMore(pass)) return false;
      arena.stopDraining();
      this.stubbornBytes = arena.heldBytes - arena.usedBytes;
      this.pass = undefined;
      return true;
    });
  }

  private readonly lookAgain = (): void => {
    this.nextLook = undefined;
    this.startIfWorthwhile();
  };

  /** Not if pages are being added meanwhile, since waiting would then make the process larger. */
  private isEmptying(): boolean {
    const { lastLook } = this;
    const atMs = this.clock.nowMs();
    const { usedBytes, heldBytes } = this.keyspace.arena;
    const hasGrown = heldBytes > lastLook.heldBytes;
    if (Math.abs(atMs - lastLook.atMs) < LOOK_INTERVAL_MS) return (lastLook.isEmptying &&= !hasGrown);
    const isEmptying = usedBytes < lastLook.usedBytes * (1 - EMPTYING_SHARE) && !hasGrown;
    this.lastLook = { atMs, usedBytes, heldBytes, isEmptying };
    return isEmptying;
  }

  private *walk(arena: Arena): Generator<void> {
    const { databases, boxes } = this.keyspace;
    arena.startDraining();
    for (const db of databases) {
      let cursor = 0;
      do {
        cursor = db.table.compact(cursor, (ref, old) => {
          if (ref !== old && isVolatile(arena.pageOf(ref), ref)) db.deadlines.moved(ref);
        });
        yield;
      } while (cursor !== 0);
    }
    for (let id = 0; id < boxes.idLimit; id++) {
      const box: Box | undefined = boxes.find(id);
      // Between steps the box may be deleted, and its id given to another.
      for (let cursor = box?.compact(0) ?? 0; cursor !== 0;) {
        yield;
        cursor = boxes.find(id) === box ? box!.compact(cursor) : 0;
      }
      if (id % 16 === 0) yield;
    }
  }
}

function hasMore(pass: Generator<void>): boolean {
  try {
    return !pass.next().done;
  } catch (error) {
    if (error instanceof OutOfMemoryError) return false;
    throw error;
  }
}
