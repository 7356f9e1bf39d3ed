import { stringOfText, textOfString } from '../../../bytes/slice.ts';
import { splitWords } from '../../../bytes/split-words.ts';
import { Damage } from '../folder/damage.ts';

/** One file of an AOF: its base, or an increment. */
export interface Part {
  readonly name: string;
  readonly sequence: number;
  readonly type: 'b' | 'i';
}

function quoted(name: string): string {
  const text = textOfString(name);
  if (/^[!#-&(-[\]-~]+$/.test(text)) return text;
  const hex = (letter: string): string => `\\x${letter.charCodeAt(0).toString(16).padStart(2, '0')}`;
  return `"${text.replace(/[^ !#-[\]-~]/g, hex)}"`;
}

export function formatManifest(parts: readonly Part[]): Buffer {
  const lines = parts.map(
    ({ name, sequence, type }) => `file ${quoted(name)} seq ${sequence} type ${type}\n`,
  );
  return Buffer.from(lines.join(''), 'latin1');
}

/** The files to load, in order. Those of type `h` were only waiting to be deleted. */
export function parseManifest(path: string, bytes: Buffer): Part[] {
  const parts: Part[] = [];
  let offset = 0;
  const damaged = (cause: string): Damage =>
    new Damage(path, `Cannot load the line at offset ${offset}: ${cause}`);
  for (const line of bytes.toString('latin1').split(/(?<=\n)/)) {
    if (!line.endsWith('\n')) throw damaged('it has no end');
    if (!line.startsWith('#')) {
      const words = splitWords(line) ?? [];
      const fields = new Map(
        words.flatMap((word, at) => (at % 2 ? [] : [[word.toLowerCase(), words[at + 1]]])),
      );
      const [file = '', seq = '', type = ''] = ['file', 'seq', 'type'].map((field) => fields.get(field));
      if (words.length % 2 === 1 || !/^\d{1,15}$/.test(seq) || !/^[bih]$/.test(type))
        throw damaged("it is not of the form 'file NAME seq NUMBER type b|i|h'");
      if (/[/\\]|^\.{0,2}$/.test(file) || file.includes('\0'))
        throw damaged('it does not name a file in its folder');
      const part = { name: stringOfText(file), sequence: Number(seq), type: type as Part['type'] };
      if (type !== 'h' && parts.some(({ name }) => name === part.name))
        throw damaged('its file is listed twice');
      if (type === 'b' && parts[0]?.type === 'b') throw damaged('it names a second base');
      if (type === 'i' && parts.at(-1)?.type === 'i' && parts.at(-1)!.sequence >= part.sequence)
        throw damaged('its increment is out of order');
      if (type === 'b') parts.unshift(part);
      else if (type === 'i') parts.push(part);
    }
    offset += line.length;
  }
  if (parts.length === 0) throw damaged('the manifest lists no file');
  return parts;
}
