import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { matchesGlob } from '../bytes/glob.ts';
import { Slice } from '../bytes/slice.ts';
import { splitWords } from '../bytes/split-words.ts';
import { badStatement, type Statement } from '../engine/config/statements.ts';
import { pathIn } from './files.ts';

const DEEPEST_INCLUDE = 16;
const MOST_FILES = 1000;
const MOST_BYTES = 16 * 2 ** 20;
const LONGEST_LINE = 2 ** 20;
const WILDCARD = /[*?[]/;

/** The lines of a file's text, each with its own ending. */
export function linesOf(text: string): string[] {
  return text.split(/(?<=\n|\r(?!\n))/);
}

/** Reads a redis.conf's text, in which each character is a byte, so that a password may hold any. */
export function parseConf(text: string, file: string): Statement[] {
  return linesOf(text).flatMap((content, index) => {
    const place = { file, line: index + 1 };
    // Files that were joined together have a byte order mark in the middle too.
    const line = content.replace(/^(\xef\xbb\xbf)?[ \t]*/, '');
    if (line.startsWith('#')) return [];
    if (line.includes('\0')) throw badStatement({ place }, 'This is not UTF-8 text. Save the file as UTF-8');
    if (line.length > LONGEST_LINE) throw badStatement({ place }, 'The line is longer than 1 MB');
    const words = splitWords(line);
    if (!words) throw badStatement({ place }, 'A quote is not closed, or is closed in the middle of a word');
    return words.length === 0 ? [] : [{ name: words[0], words: words.slice(1), place }];
  });
}

/** As in a shell: in order, and without hidden files unless the pattern names them. */
function expandGlob(pattern: string): string[] {
  if (!WILDCARD.test(pattern) || existsSync(pattern)) return existsSync(pattern) ? [pattern] : [];
  const wanted = basename(pattern);
  const matches = (name: string): boolean =>
    (wanted.startsWith('.') || !name.startsWith('.')) &&
    matchesGlob(Slice.of(Buffer.from(wanted)), Slice.of(Buffer.from(name)));
  return expandGlob(dirname(pattern))
    .filter((folder) => statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    .flatMap((folder) =>
      readdirSync(folder)
        .filter(matches)
        .sort()
        .map((name) => join(folder, name)),
    );
}

/** Gathers statements in order, with each `include` replaced by what it names. */
export class ConfReader {
  readonly statements: Statement[] = [];
  private readonly openFiles: string[] = [];
  private fileCount = 0;
  private byteCount = 0;
  private dir = '.';

  add(statements: readonly Statement[]): this {
    for (const statement of statements) {
      const name = statement.name.toLowerCase();
      if (name === 'dir') this.dir = statement.words[0] ?? this.dir;
      if (name === 'include') this.include(statement);
      else this.statements.push(statement);
    }
    return this;
  }

  addFile(file: string, from: Pick<Statement, 'place'> = {}): this {
    const text = reading(file, from, () => {
      const stats = statSync(file);
      if (!stats.isFile() && !stats.isFIFO()) throw new Error('it is not a file');
      const identity = stats.isFile() ? realpathSync(file) : file;
      if (this.openFiles.includes(identity)) throw new Error('it includes itself');
      if (this.openFiles.push(identity) > DEEPEST_INCLUDE)
        throw new Error(`includes are nested more than ${DEEPEST_INCLUDE} deep`);
      if (++this.fileCount > MOST_FILES) throw new Error(`more than ${MOST_FILES} files are included`);
      if ((this.byteCount += stats.size) > MOST_BYTES)
        throw new Error('the configuration is larger than 16 MB');
      return readFileSync(file, 'latin1');
    });
    this.add(parseConf(text, file));
    this.openFiles.pop();
    return this;
  }

  private include(statement: Statement): void {
    const { words } = statement;
    if (words.length !== 1) throw badStatement(statement, "The directive 'include' takes one path");
    const path = pathIn(this.dir, words[0]);
    const files = WILDCARD.test(words[0]) ? reading(path, statement, () => expandGlob(path)) : [path];
    for (const file of files) this.addFile(file, statement);
  }
}

function reading<Result>(path: string, from: Pick<Statement, 'place'>, read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw badStatement(from, `Cannot read ${path}: ${code === 'ENOENT' ? 'there is no such file' : message}`);
  }
}
