/**
 * Work on what a primary sends. It yields `hungry` to be given more bytes, and `busy` to let others have a turn.
 * Being a generator, it can be ended between any two commands, and cleans up there and then.
 */
export type Steps<Result = void> = Generator<'hungry' | 'busy', Result, void>;

/** The link has failed, and another attempt may succeed. */
export class LinkError extends Error {}

/** The primary has sent something that cannot be applied, and would send it again. */
export class DriftError extends Error {}

const LONGEST_LINE = 4096;
const LF = 0x0a;

/** What has arrived from a primary and has not been read. */
export class Inbox {
  private readonly chunks: Buffer[] = [];

  add(chunk: Buffer): void {
    if (chunk.length > 0) this.chunks.push(chunk);
  }

  putBack(chunk: Buffer): void {
    if (chunk.length > 0) this.chunks.unshift(chunk);
  }

  /** At least one byte. */
  *some(mostBytes = Infinity): Steps<Buffer> {
    while (this.chunks.length === 0) yield 'hungry';
    const chunk = this.chunks.shift()!;
    if (chunk.length <= mostBytes) return chunk;
    this.putBack(chunk.subarray(mostBytes));
    return chunk.subarray(0, mostBytes);
  }

  *text(length: number): Steps<string> {
    let text = '';
    while (text.length < length) text += (yield* this.some(length - text.length)).toString('latin1');
    return text;
  }

  /** The next line that has something on it. A primary sends empty ones to show that it is alive. */
  *line(): Steps<string> {
    for (let line = ''; ;) {
      const chunk = yield* this.some(LONGEST_LINE);
      const end = chunk.indexOf(LF);
      line += chunk.toString('latin1', 0, end < 0 ? chunk.length : end);
      if (line.length > LONGEST_LINE) throw new LinkError('its reply is too long');
      if (end < 0) continue;
      this.putBack(chunk.subarray(end + 1));
      line = line.trimEnd();
      if (line !== '') return line;
    }
  }
}
