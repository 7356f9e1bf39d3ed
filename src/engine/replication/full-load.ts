import type { Slice } from '../../bytes/slice.ts';
import type { Engine } from '../engine.ts';
import { CommandError } from '../errors.ts';
import { Database } from '../keyspace/database.ts';
import { UNNUMBERED } from '../keyspace/keyspace.ts';
import { RdbError } from '../persistence/rdb/errors.ts';
import { RdbReader } from '../persistence/rdb/reader.ts';
import { unexpected } from './handshake.ts';
import { DriftError, LinkError, type Inbox, type Steps } from './inbox.ts';

const HEADER = /^\$(?:EOF:(.{40})|(\d{1,15}))$/s;

/** How a snapshot's end is known: by a mark that follows it, or by its length. */
export interface Framing {
  readonly endMark: string | undefined;
  readonly length: number;
}

export function* readFraming(inbox: Inbox): Steps<Framing> {
  const line = yield* inbox.line();
  const [header, endMark, length] = HEADER.exec(line) ?? [];
  if (!header) throw unexpected('PSYNC', line);
  return { endMark, length: Number(length ?? Infinity) };
}

/**
 * Replaces the data with a primary's snapshot, and returns the database that the stream after it is in. The old
 * keys are only set aside meanwhile, and come back unless the whole snapshot loads.
 */
export function* loadSnapshot(engine: Engine, inbox: Inbox, framing: Framing): Steps<number> {
  const { keyspace, persistence } = engine;
  const aside = keyspace.databases.map(() => new Database(keyspace, UNNUMBERED));
  const exchange = (): void => keyspace.databases.forEach((db, index) => db.swapWith(aside[index]));
  const libraries: Slice[] = [];
  let databaseIndex = 0;
  let isLoaded = false;
  persistence.beginReplacement();
  exchange();
  const reader = new RdbReader(keyspace, {
    keepsOverdueKeys: true,
    onLibrary: (source) => libraries.push(source.clone()),
    onAux(name, value) {
      if (name === 'repl-stream-db') databaseIndex = Math.max(0, Number(value));
    },
  });
  try {
    yield* read(reader, inbox, framing);
    if (!keyspace.databases[databaseIndex])
      throw new DriftError(`its stream is in database ${databaseIndex}`);
    engine.scripting.libraries.restore(libraries, 'flush');
    isLoaded = true;
    return databaseIndex;
  } catch (error) {
    const isLasting =
      error instanceof CommandError || (error instanceof RdbError && error.fault === 'unsupported');
    throw isLasting ? new DriftError(error.message) : error;
  } finally {
    reader.close();
    exchange();
    for (const [index, db] of keyspace.databases.entries()) {
      // This swap is the one that watchers, trackers and blocked clients hear of.
      if (isLoaded) keyspace.swap(db, aside[index]);
      keyspace.discard(aside[index]);
    }
    if (isLoaded) keyspace.changes++;
    persistence.endReplacement();
  }
}

function* read(reader: RdbReader, inbox: Inbox, { endMark, length }: Framing): Steps {
  let leftBytes = length;
  for (let progress = reader.step(); progress !== 'done'; progress = reader.step()) {
    if (progress === 'busy') yield 'busy';
    else if (leftBytes === 0) reader.end();
    else {
      const chunk = yield* inbox.some(leftBytes);
      leftBytes -= chunk.length;
      reader.feed(chunk);
    }
  }
  inbox.putBack(reader.rest());
  const endsHere =
    endMark === undefined ? reader.offset === length : (yield* inbox.text(endMark.length)) === endMark;
  if (!endsHere) throw new LinkError('its snapshot does not end where it should');
}
