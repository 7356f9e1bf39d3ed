import type { Slice } from '../../bytes/slice.ts';
import type { LuaValue } from '../../lua/index.ts';
import type { CallSite } from './call-site.ts';

/** A call site stops guessing after so many wrong guesses in a row. */
const MOST_MISSES = 256;

/**
 * Spares turning a key from KEYS back into bytes. A script that handles many keys mostly takes them in order, so a
 * command's key is likely the last one again or the next, and comparing a string with itself costs nothing.
 */
export class DeclaredKeys {
  private readonly texts: readonly LuaValue[];
  private readonly words: readonly Slice[];
  private readonly firstWord: number;
  private latest = 0;

  /** `texts` are the words from `firstWord` on, as strings. */
  constructor(texts: readonly LuaValue[], words: readonly Slice[], firstWord: number) {
    this.texts = texts;
    this.words = words;
    this.firstWord = firstWord;
  }

  bytesOf(text: string, site: CallSite): Slice | undefined {
    if (site.keyMisses > MOST_MISSES) return undefined;
    if (!this.isAt(this.latest + site.keyStep, text)) {
      if (!this.isAt(this.latest + 1 - site.keyStep, text)) {
        site.keyMisses++;
        return undefined;
      }
      site.keyStep = 1 - site.keyStep;
    }
    site.keyMisses = 0;
    return this.words[this.firstWord + (this.latest += site.keyStep)];
  }

  private isAt(index: number, text: string): boolean {
    return index < this.texts.length && this.texts[index] === text;
  }
}
