import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { systemClock } from '../../../core/clock.ts';
import type { Disk, DiskFile } from './disk.ts';
import { lockFolder } from './lock.ts';
import type { Wait } from './work.ts';

const LARGEST_TRANSFER_BYTES = 2 ** 30;
const FLAGS = { read: 'r', append: 'r+', create: 'w' };
const fdatasync = promisify(fs.fdatasync);
const fsync = promisify(fs.fsync);

/** Windows cannot truncate a file that was opened to append, so this keeps track of the end itself. */
class SystemFile implements DiskFile {
  private readonly fd: number;
  private size: number;

  constructor(fd: number) {
    this.fd = fd;
    this.size = fs.fstatSync(fd).size;
  }

  append(bytes: Buffer, start: number, end: number): number {
    const length = Math.min(end - start, LARGEST_TRANSFER_BYTES);
    const written = fs.writeSync(this.fd, bytes, start, length, this.size);
    this.size += written;
    return written;
  }

  read(position: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafeSlow(Math.max(0, Math.min(length, this.size - position)));
    let at = 0;
    for (let count = 1; count > 0 && at < bytes.length; at += count) {
      count = fs.readSync(
        this.fd,
        bytes,
        at,
        Math.min(bytes.length - at, LARGEST_TRANSFER_BYTES),
        position + at,
      );
    }
    return bytes.subarray(0, at);
  }

  truncate(size: number): void {
    fs.ftruncateSync(this.fd, size);
    this.size = size;
  }

  sync(): Wait {
    return { now: () => fs.fdatasyncSync(this.fd), soon: () => fdatasync(this.fd) };
  }

  close(): void {
    // What matters has been synced by now, and the descriptor is gone whatever the answer.
    fs.close(this.fd, () => {});
  }
}

/** Some shared and virtual file systems have no such operation. */
function excuseUnsupported(error: unknown): void {
  if (!/^(EINVAL|ENOTSUP)$/.test((error as NodeJS.ErrnoException).code ?? '')) throw error;
}

function syncFolder(folder: string): Wait {
  // Windows cannot sync a folder, and journals its names by itself.
  if (process.platform === 'win32') return { now() {}, async soon() {} };
  return {
    now() {
      const fd = fs.openSync(folder, 'r');
      try {
        fs.fsyncSync(fd);
      } catch (error) {
        excuseUnsupported(error);
      } finally {
        fs.closeSync(fd);
      }
    },
    async soon() {
      const fd = fs.openSync(folder, 'r');
      await fsync(fd)
        .catch(excuseUnsupported)
        .finally(() => fs.closeSync(fd));
    },
  };
}

export const systemDisk: Disk = {
  clock: systemClock,
  lock: lockFolder,
  syncFolder,

  open: (path, mode) => new SystemFile(fs.openSync(path, FLAGS[mode], 0o600)),

  stat(path) {
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    return stats && { size: stats.size, modifiedAtMs: stats.mtimeMs };
  },

  list: (folder) => (fs.existsSync(folder) ? fs.readdirSync(folder) : []),

  makeFolder(folder) {
    const outermost = fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    if (outermost === undefined) return;
    for (let made = folder; made.length >= outermost.length; made = dirname(made))
      syncFolder(dirname(made)).now();
  },

  rename: (from, to) => ({ now: () => fs.renameSync(from, to), soon: () => fs.promises.rename(from, to) }),

  remove: (path) => ({
    now: () => fs.rmSync(path, { force: true }),
    soon: () => fs.promises.rm(path, { force: true }),
  }),
};
