import { Slice } from '../bytes/slice.ts';
import { hashOf, User } from '../engine/acl/user.ts';
import type { Engine } from '../engine/engine.ts';

/** Users' lines for a config file, by their names. */
export type UserLines = ReadonlyMap<string, string>;

/** A `user default` line overrides `requirepass`, so it is left out while `requirepass` says it all. */
export function userLines({ acl, config: { settings } }: Engine): UserLines {
  if (settings.aclfile !== '') return new Map();
  const takesAnyPassword = settings.requirepass === '';
  const passwordHashes = new Set(takesAnyPassword ? [] : [hashOf(Slice.fromText(settings.requirepass))]);
  const implied = new User(acl.defaultUser.name, {
    ...acl.host.profile,
    takesAnyPassword,
    passwordHashes,
  }).toLine();
  return new Map(
    acl
      .list()
      .map((user) => [user.name, user.toLine()] as const)
      .filter(([, line]) => line !== implied),
  );
}
