import type { Box } from '../memory/region.ts';
import type { Chores } from '../chores.ts';

/** What a box's own JavaScript objects take, so that memory limits count them too. */
const BOX_OVERHEAD_BYTES = 640;

type Releasable = Pick<Box, 'releaseSome'>;

/** The large values that records refer to by number, and those that are still being freed. */
export class Boxes {
  private boxes: (Box | undefined)[] = [];
  private vacant: number[] = [];
  private doomed: Releasable[] = [];
  private readonly chores: Chores;
  /** How many values were too large to free at once. */
  freedLater = 0;

  constructor(chores: Chores) {
    this.chores = chores;
  }

  get overheadBytes(): number {
    return (this.boxes.length - this.vacant.length) * BOX_OVERHEAD_BYTES;
  }

  get pendingCount(): number {
    return this.doomed.length;
  }

  get(id: number): Box {
    return this.boxes[id]!;
  }

  /** Every id is below this. */
  get idLimit(): number {
    return this.boxes.length;
  }

  find(id: number): Box | undefined {
    return this.boxes[id];
  }

  add(box: Box): number {
    const id = this.vacant.pop() ?? this.boxes.length;
    this.boxes[id] = box;
    return id;
  }

  /** Puts in a box's place something that stands for it. */
  replace(id: number, box: Box): void {
    this.boxes[id] = box;
  }

  release(id: number): void {
    const box = this.get(id);
    this.boxes[id] = undefined;
    this.vacant.push(id);
    this.discard(box);
  }

  /** Frees a small value now and a large one in the background. */
  discard(value: Releasable): void {
    if (value.releaseSome()) return;
    this.doomed.push(value);
    this.chores.start(this.freeSome);
  }

  /** One bounded step of the background work. Returns true when none is left. */
  readonly freeSome = (): boolean => {
    const value = this.doomed.pop();
    if (value?.releaseSome()) this.freedLater++;
    else if (value) this.doomed.push(value);
    return this.doomed.length === 0;
  };

  /** For when the whole arena has been dropped. */
  forgetAll(): void {
    this.boxes = [];
    this.vacant = [];
    this.doomed = [];
  }
}
