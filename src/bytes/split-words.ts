const ESCAPES: Record<string, string | undefined> = { n: '\n', r: '\r', t: '\t', b: '\b', a: '\x07' };
const SPACE = /[ \t\n\v\f\r]*/y;
const BARE = /[^ \t\n\r"']*/y;
const QUOTED = /"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\'|\\(?!'))*)'/sy;

/**
 * Splits a line as Redis does for inline commands and redis.conf: on spaces, with "double quotes" that take
 * escapes such as `\n` and `\xff`, and 'single quotes' that take only `\'`. Undefined when a quote is not
 * closed, or is closed in the middle of a word.
 */
export function splitWords(line: string): string[] | undefined {
  const words: string[] = [];
  let at = 0;
  const read = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(line);
    if (match) at = pattern.lastIndex;
    return match;
  };
  read(SPACE);
  while (at < line.length) {
    let word = read(BARE)![0];
    const isQuoted = line[at] === '"' || line[at] === "'";
    if (isQuoted) {
      const quoted = read(QUOTED);
      if (!quoted) return undefined;
      word += quoted[1] === undefined ? quoted[2].replaceAll("\\'", "'") : unescape(quoted[1]);
    }
    if (read(SPACE)![0] === '' && at < line.length) return undefined;
    words.push(word);
  }
  return words;
}

function unescape(text: string): string {
  return text.replace(/\\(?:x([\da-fA-F]{2})|(.))/gs, (_, hex: string | undefined, letter: string) =>
    hex ? String.fromCharCode(parseInt(hex, 16)) : (ESCAPES[letter] ?? letter),
  );
}
