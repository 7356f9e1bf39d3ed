import { keyword } from '../../bytes/keyword.ts';
import { Slice } from '../../bytes/slice.ts';
import type { Args } from '../commands/command.ts';

const HSET = Slice.fromText('HSET');

/**
 * Gives a command in a form that Redis 7.2 has, if it has one. Redis 8 sends HINCRBYFLOAT's result as
 * `HSETEX key KEEPTTL FIELDS 1 field value`, which is HSET where no field has a deadline.
 */
export function inKnownForm(name: string, args: Args): Args {
  if (name !== 'hsetex' || args.length < 6) return args;
  const fieldsAt = keyword(args[2]) === 'keepttl' ? 3 : 2;
  const pairs = args.slice(fieldsAt + 2);
  const isPlain =
    keyword(args[fieldsAt]) === 'fields' && args[fieldsAt + 1].text() === String(pairs.length / 2);
  return isPlain ? [HSET, args[1], ...pairs] : args;
}
