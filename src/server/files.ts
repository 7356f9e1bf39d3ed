import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { stringOfText, textOfString } from '../bytes/slice.ts';
import type { Logger } from '../core/backend.ts';
import { Config } from '../engine/config/config.ts';
import { statementsOf, type Statement } from '../engine/config/statements.ts';

const MOST_REWRITE_PASSES = 3;
const NAMES_A_PATH = /^(logfile|pidfile|unixsocket|aclfile|tls-.*-(file|dir))$/i;

/** The path that a directive's text names. Redis works in `dir`, so relative paths start there. */
export function pathIn(dir: string, path: string): string {
  return resolve(stringOfText(dir), stringOfText(path));
}

/** Whoever gave no `dir` meant their relative paths to start in the working directory, so they still do. */
export function withDefaultDir(statements: readonly Statement[], dir: string): readonly Statement[] {
  const withDir = [...statementsOf({ dir }), ...statements];
  const { appendonly, save } = new Config(withDir).settings;
  if (new Config(statements).hasFolder || (!appendonly && save.length === 0)) return statements;
  const absolute = (path: string): string => path && textOfString(pathIn('.', path));
  return withDir.map((one) =>
    NAMES_A_PATH.test(one.name) ? { ...one, words: one.words.map(absolute) } : one,
  );
}

/** `dir` decides the default of `appendonly`, and that the default of `save`, so one new line can call for another. */
export function rewriteUntilSettled(file: string, rewrite: () => void): void {
  for (let pass = 0; pass < MOST_REWRITE_PASSES; pass++) {
    const before = readFileSync(file);
    rewrite();
    if (before.equals(readFileSync(file))) return;
  }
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
