import { spendOnReading } from '../runtime/budget.ts';
import { interned } from '../runtime/builtins.ts';

const MAX_ENTRIES = 256;
const MAX_TEXT_LENGTH = 128;

/** Remembers what a few short texts, such as patterns and formats, parse to. */
export function memoized<Parsed>(parse: (text: string) => Parsed): (text: string) => Parsed {
  const cache = new Map<string, Parsed>();
  return (text) => {
    spendOnReading(text);
    if (text.length > MAX_TEXT_LENGTH) return parse(text);
    let parsed = cache.get(text);
    if (parsed === undefined) {
      if (cache.size === MAX_ENTRIES) cache.clear();
      const key = interned(text);
      cache.set(key, (parsed = parse(key)));
    }
    return parsed;
  };
}
