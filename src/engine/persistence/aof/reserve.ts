import { randomBytes } from 'node:crypto';
import { appendAll, type Disk } from '../folder/disk.ts';

const RESERVE_BYTES = 2 ** 20;

/**
 * Room on the disk that is held back for the moment when it fills. A write has changed memory by the time that
 * its append fails, so this lets it be kept, and lets later ones be refused before they run.
 */
export class Reserve {
  private readonly disk: Disk;
  private readonly path: string;
  private isHeld = false;

  constructor(disk: Disk, path: string) {
    this.disk = disk;
    this.path = path;
  }

  /** Throws if there is no room. */
  take(): void {
    if (this.isHeld) return;
    const file = this.disk.open(this.path, 'create');
    this.isHeld = true;
    try {
      // Zeros would take no room on a disk that compresses.
      appendAll(file, randomBytes(RESERVE_BYTES));
    } catch (error) {
      this.giveUp();
      throw error;
    } finally {
      file.close();
    }
  }

  /** Returns whether that made room. */
  giveUp(): boolean {
    if (!this.isHeld) return false;
    this.isHeld = false;
    try {
      // Removing it frees nothing while any descriptor of it is still open.
      this.disk.open(this.path, 'create').close();
      this.disk.remove(this.path).now();
      return true;
    } catch {
      return false;
    }
  }
}
