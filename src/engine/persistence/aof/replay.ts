import { setImmediate as nextTurn } from 'node:timers/promises';
import { keyword } from '../../../bytes/keyword.ts';
import { stringOfText } from '../../../bytes/slice.ts';
import type { Args } from '../../commands/command.ts';
import type { Engine } from '../../engine.ts';
import { quoted } from '../../errors.ts';
import { Replayer } from '../../replayer.ts';
import { inKnownForm } from '../../replication/newer-forms.ts';
import { Damage } from '../folder/damage.ts';
import type { DiskFile } from '../folder/disk.ts';
import { CommandReader, MalformedError } from './command-reader.ts';

const TURN_MS = 4;
const COMMANDS_BETWEEN_CLOCK_READS = 64;
const SCAN_BYTES = 2 ** 20;
const COMMAND_OPENING = /\r\n\*\d{1,9}\r\n\$\d\d?\r\n([a-z._]{1,32})\r\n/gi;
const LONGEST_OPENING = 64;

export interface OpenFile {
  readonly path: string;
  readonly file: DiskFile;
  readonly size: number;
}

async function someChunk(
  { file, size }: OpenFile,
  from: number,
  test: (text: string) => boolean,
): Promise<boolean> {
  for (let at = from; at < size; at += SCAN_BYTES) {
    if (test(file.read(at, SCAN_BYTES + LONGEST_OPENING).toString('latin1'))) return true;
    await nextTurn();
  }
  return false;
}

/** After a power cut, a file can have grown by blocks that were never written. */
async function isBlankFrom(source: OpenFile, offset: number): Promise<boolean> {
  // oxlint-disable-next-line no-control-regex
  return !(await someChunk(source, offset, (text) => /[^\0]/.test(text)));
}

/** A damaged length can reach past the end of the file, and so make all that follows look like one torn command. */
function hidesCommands({ commands }: Engine, source: OpenFile, offset: number): Promise<boolean> {
  return someChunk(source, offset, (text) =>
    [...text.matchAll(COMMAND_OPENING)].some(([, name]) => commands.byName.has(name.toLowerCase())),
  );
}

function describe({ commands }: Engine, args: Args): string {
  const command = commands.find(args);
  if (command?.name === 'exec') return 'the transaction that ends';
  const keyIndex = command?.accepts(args.length) ? command.keysIn(args)?.[0]?.[0] : undefined;
  if (keyIndex === undefined) return 'the command';
  return `${command!.name.toUpperCase()} on key ${JSON.stringify(stringOfText(quoted(args[keyIndex])))}`;
}

/**
 * Runs a file's commands from `start`, and returns where the last whole command or transaction ends. What comes
 * after that is a torn write. Anything else that is wrong throws `Damage`.
 */
export async function replayCommands(engine: Engine, source: OpenFile, start: number): Promise<number> {
  const reader = new CommandReader(source.file, source.size, start);
  const replayer = new Replayer(engine, 'aof');
  let soundBytes = start;
  const damage = (what: string, offset: number, cause: string): Damage =>
    new Damage(source.path, `Cannot load ${what} at offset ${offset}: ${cause}`, soundBytes);

  /** Returns false at the end of the file. */
  const replaySome = (): boolean => {
    for (let left = COMMANDS_BETWEEN_CLOCK_READS; left > 0; left--) {
      const { offset } = reader;
      const args = reader.next();
      const error = args && replayer.run(inKnownForm(keyword(args[0]), args));
      if (error !== undefined) throw damage(describe(engine, args!), offset, stringOfText(error));
      if (!replayer.isInTransaction) soundBytes = reader.offset;
      if (!args) return reader.advance();
    }
    return true;
  };

  try {
    for (let untilMs = performance.now() + TURN_MS; replaySome();) {
      if (performance.now() < untilMs) continue;
      await nextTurn();
      untilMs = performance.now() + TURN_MS;
    }
  } catch (error) {
    if (!(error instanceof MalformedError)) throw error;
    if (!(await isBlankFrom(source, error.offset))) throw damage('the AOF', error.offset, error.message);
  } finally {
    replayer.close();
  }
  if (await hidesCommands(engine, source, reader.offset))
    throw damage('the command', reader.offset, 'it has no end, though other commands seem to follow it');
  return soundBytes;
}
