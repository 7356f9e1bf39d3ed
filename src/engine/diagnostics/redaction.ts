import { keyword } from '../../bytes/keyword.ts';
import { Slice } from '../../bytes/slice.ts';
import type { Args } from '../commands/command.ts';
import type { Command } from '../commands/table.ts';

const REDACTED = Slice.fromText('(redacted)');
const SECRET_DIRECTIVE = /^(requirepass|masterauth|masteruser|tls-(client-)?key-file-pass)$/;

/** By command: whether the word at an index is a secret. */
const SECRETS = new Map<string, (index: number, args: Args) => boolean>([
  ['auth', (index) => index > 0],
  ['hello', (index, args) => follows('auth', 2, index, args)],
  [
    'migrate',
    (index, args) => index > 6 && (follows('auth', 1, index, args) || follows('auth2', 2, index, args)),
  ],
  ['acl|setuser', (index) => index > 1],
  ['config|set', (index, args) => index > 2 && SECRET_DIRECTIVE.test(keyword(args[index - 1]))],
]);

function follows(option: string, valueCount: number, index: number, args: Args): boolean {
  return args.slice(Math.max(1, index - valueCount), index).some((word) => keyword(word) === option);
}

/** A command's words as MONITOR and SLOWLOG may show them. */
export function withoutSecrets(command: Command, args: Args): Args {
  const isSecret = SECRETS.get(command.name);
  return isSecret ? args.map((word, index) => (isSecret(index, args) ? REDACTED : word)) : args;
}

/** A word as text, cut to `room` bytes with a note of how many more it has. */
export function shortened(word: Slice, room: number): string {
  return word.length <= room
    ? word.text()
    : `${word.sub(0, room).text()}... (${word.length - room} more bytes)`;
}
