import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { stringOfText } from '../bytes/slice.ts';
import type { Logger } from '../core/backend.ts';

/** The path that a directive's text names. Redis works in `dir`, so relative paths start there. */
export function pathIn(dir: string, path: string): string {
  return resolve(stringOfText(dir), stringOfText(path));
}

/** As in Redis, a failure is only a warning. Returns what removes the file, unless another process has taken it. */
export function writePidFile(path: string, logger: Logger): () => void {
  const content = `${process.pid}\n`;
  try {
    writeFileSync(path, content);
  } catch (error) {
    logger.warn(`Redstart: cannot write the pidfile: ${(error as Error).message}`);
    return () => {};
  }
  return () => {
    try {
      if (readFileSync(path, 'utf8') === content) rmSync(path);
    } catch (error) {
      logger.warn(`Redstart: cannot remove the pidfile: ${(error as Error).message}`);
    }
  };
}
