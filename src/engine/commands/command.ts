import type { Slice } from '../../bytes/slice.ts';
import type { Reply } from '../../resp/reply.ts';
import type { Context } from '../context.ts';
import type { KeySpec } from './key-specs.ts';

/** The command's own name is at index 0. The slices last until the handler returns. */
export type Args = readonly Slice[];

/** Runs to its end without waiting. It answers once, or throws a CommandError before it has changed anything. */
export type Handler = (ctx: Context, args: Args, reply: Reply) => void;

/** Redis's flags. `may_replicate` marks a command that is no write and can still reach the journal. */
export type Flag =
  | 'write'
  | 'readonly'
  | 'denyoom'
  | 'admin'
  | 'pubsub'
  | 'noscript'
  | 'blocking'
  | 'loading'
  | 'stale'
  | 'skip_monitor'
  | 'skip_slowlog'
  | 'fast'
  | 'asking'
  | 'no_auth'
  | 'may_replicate'
  | 'no_mandatory_keys'
  | 'no_async_loading'
  | 'no_multi'
  | 'allow_busy';

export const READ: readonly Flag[] = ['readonly'];
export const FAST_READ: readonly Flag[] = ['readonly', 'fast'];
export const WRITE: readonly Flag[] = ['write'];
export const FAST_WRITE: readonly Flag[] = ['write', 'fast'];
/** A write that may need memory. */
export const GROW: readonly Flag[] = ['write', 'denyoom'];
export const FAST_GROW: readonly Flag[] = ['write', 'denyoom', 'fast'];
/** It needs no data, so it runs while that is loading or stale. */
export const ALWAYS: readonly Flag[] = ['loading', 'stale'];
/** It concerns the connection, so a script may not call it. */
export const SESSION: readonly Flag[] = ['noscript', ...ALWAYS];
export const ADMIN: readonly Flag[] = ['admin', ...SESSION];

export interface CommandSpec {
  /** The number of words, name included. A negative number is a minimum. */
  readonly arity: number;
  readonly flags: readonly Flag[];
  readonly keys?: readonly KeySpec[];
  /** ACL categories beyond those that its flags and its family imply, without the `@`. */
  readonly categories?: readonly string[];
  /** It acts at once inside MULTI. */
  readonly isNeverQueued?: boolean;
  /** A RESP2 client may use it while it is subscribed. */
  readonly isForSubscribers?: boolean;
  /** Why nobody may run it. */
  readonly refusal?: string;
}

export interface Declaration {
  /** The name in capitals, then the arguments as the command reference shows them. */
  readonly syntax: string;
  readonly spec: CommandSpec;
  readonly handler: Handler | undefined;
  readonly subcommands: readonly Declaration[];
}

/** Commands that belong together: Redis's name for the group, and the ACL category that they all have. */
export interface Family {
  readonly group: string;
  readonly category?: string;
  readonly commands: readonly Declaration[];
}

export function command(syntax: string, spec: CommandSpec, handler: Handler): Declaration {
  return { syntax, spec, handler, subcommands: [] };
}

/** A command whose second word chooses what it does. HELP is added to it. `bare` runs when there is no such word. */
export function container(name: string, subcommands: Declaration[], bare?: Declaration): Declaration {
  return { syntax: name, spec: bare?.spec ?? { arity: -2, flags: [] }, handler: bare?.handler, subcommands };
}
