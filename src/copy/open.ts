import { existsSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { invalidArgument } from '../core/errors.ts';
import { connectToServer, type ConnectionSettings } from './connection.ts';
import type { Source, Target } from './ends.ts';
import { connectToCopyOfFolder, connectToFolder } from './folder.ts';
import type { Place } from './place.ts';
import { RdbSource } from './rdb-source.ts';
import { RdbTarget } from './rdb-target.ts';
import { StoreSource } from './store-source.ts';
import { StoreTarget } from './store-target.ts';

export async function openSource(
  place: Place,
  settings: ConnectionSettings,
  signal: AbortSignal,
): Promise<Source> {
  if (place.kind !== 'server' && !existsSync(place.path))
    throw invalidArgument(`${place.label} does not exist`);
  if (place.kind === 'rdb') {
    const source = new RdbSource(await open(place.path));
    await closingOnFailure(source, source.check(signal));
    return source;
  }
  const connection = await (place.kind === 'server'
    ? connectToServer(place.endpoint, settings)
    : connectToCopyOfFolder(place.path, settings.logger));
  return closingOnFailure(connection, StoreSource.on(connection));
}

export async function openTarget(
  place: Place,
  settings: ConnectionSettings,
  replaces: boolean,
): Promise<Target> {
  if (place.kind === 'rdb') {
    if (!replaces && existsSync(place.path))
      throw invalidArgument(`${place.label} exists. Add --replace to overwrite it`);
    return RdbTarget.create(place.path, replaces);
  }
  const connection = await (place.kind === 'server'
    ? connectToServer(place.endpoint, settings)
    : connectToFolder(place.path, settings.logger));
  return closingOnFailure(connection, StoreTarget.on(connection, replaces));
}

async function closingOnFailure<Result>(
  held: { close(): Promise<void> },
  work: Promise<Result>,
): Promise<Result> {
  try {
    return await work;
  } catch (error) {
    await held.close();
    throw error;
  }
}
