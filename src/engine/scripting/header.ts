/** The first line of a script or library, such as `#!lua flags=no-writes`. */
import { splitWords } from '../../bytes/split-words.ts';
import { failure } from '../errors.ts';

export const SCRIPT_FLAGS = [
  'no-writes',
  'allow-oom',
  'allow-stale',
  'no-cluster',
  'allow-cross-slot-keys',
] as const;
export type ScriptFlag = (typeof SCRIPT_FLAGS)[number];

const LONGEST_HEADER = 4096;

export function asFlag(word: string): ScriptFlag | undefined {
  return SCRIPT_FLAGS.find((flag) => flag === word);
}

/** The body keeps the line break, so that its lines keep their numbers. */
function split(source: string): { words: string[] | undefined; body: string } | undefined {
  const end = source.indexOf('\n');
  if (end < 0) return undefined;
  return {
    words: end > LONGEST_HEADER ? undefined : splitWords(source.slice(0, end)),
    body: source.slice(end),
  };
}

/** A script with no header has no flags at all, which is not the same as an empty list of them. */
export function readScriptHeader(source: string): { flags: ScriptFlag[] | undefined; body: string } {
  if (!source.startsWith('#!')) return { flags: undefined, body: source };
  const header = split(source);
  if (!header) throw failure('Invalid script shebang');
  if (!header.words) throw failure('Invalid engine in script shebang');
  const [engine, ...options] = header.words;
  if (engine !== '#!lua') throw failure(`Unexpected engine in script shebang: ${engine}`);
  const flags: ScriptFlag[] = [];
  for (const option of options) {
    if (!option.startsWith('flags=')) throw failure(`Unknown lua shebang option: ${option}`);
    for (const word of option === 'flags=' ? [] : option.slice('flags='.length).split(',')) {
      const flag = asFlag(word);
      if (!flag) throw failure(`Unexpected flag in script shebang: ${word}`);
      flags.push(flag);
    }
  }
  return { flags, body: header.body };
}

export function readLibraryHeader(source: string): { engine: string; name: string; body: string } {
  if (!source.startsWith('#!')) throw failure('Missing library metadata');
  const header = split(source);
  if (!header?.words) throw failure('Invalid library metadata');
  const [engine, ...options] = header.words;
  let name: string | undefined;
  for (const option of options) {
    if (!/^name=/i.test(option)) throw failure(`Invalid metadata value given: ${option}`);
    if (name !== undefined) throw failure('Invalid metadata value, name argument was given multiple times');
    name = option.slice('name='.length);
  }
  if (name === undefined) throw failure('Library name was not given');
  return { engine: engine.slice(2), name, body: header.body };
}
