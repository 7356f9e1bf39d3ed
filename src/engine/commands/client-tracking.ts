import { keyword } from '../../bytes/keyword.ts';
import type { Client } from '../clients/client.ts';
import type { TrackingOptions } from '../clients/tracking.ts';
import type { Context } from '../context.ts';
import { failure, syntaxError, type CommandError } from '../errors.ts';
import { either, integer } from './arguments.ts';
import { command, SESSION, type Args, type Declaration, type Handler } from './command.ts';
import { replyWith, textSet } from './structured-reply.ts';

interface Request {
  flags: Set<string>;
  prefixes: string[];
  redirectId: number;
}

function readRequest({ engine }: Context, args: Args): Request {
  const request: Request = { flags: new Set(), prefixes: [], redirectId: 0 };
  for (let index = 3; index < args.length; index++) {
    const word = keyword(args[index]);
    const hasValue = index + 1 < args.length;
    if (word === 'prefix' && hasValue) request.prefixes.push(args[++index].text());
    else if (word === 'redirect' && hasValue) {
      if (request.redirectId !== 0) throw failure('A client can only redirect to a single other client');
      request.redirectId = integer(args[++index]);
      if (!engine.clients.has(request.redirectId))
        throw failure('The client ID you want redirect to does not exist');
    } else if (/^(bcast|optin|optout|noloop)$/.test(word)) request.flags.add(word);
    else throw syntaxError();
  }
  return request;
}

function cannotSwitch(what: string): CommandError {
  return failure(
    `You can't switch ${what} before disabling tracking for this client, and then re-enabling it with a different mode.`,
  );
}

/** In sorted order, a prefix stands right before one that it overlaps, if there is any. */
function refuseOverlaps(given: readonly string[], existing: ReadonlySet<string>): void {
  const all = [...given, ...existing];
  const order = [...all.keys()].toSorted((a, b) => Number(all[a] > all[b]) - Number(all[a] < all[b]));
  const at = order.findIndex((one, place) => place > 0 && all[one].startsWith(all[order[place - 1]]));
  if (at < 0) return;
  const first = Math.min(order[at - 1], order[at]);
  const second = Math.max(order[at - 1], order[at]);
  const other = second < given.length ? 'another provided' : 'an existing';
  throw failure(
    `Prefix '${all[first]}' overlaps with ${other} prefix '${all[second]}'. Prefixes for a single client must not overlap.`,
  );
}

function optionsFor({ tracker }: Client, { flags, prefixes, redirectId }: Request): TrackingOptions {
  const mode = (['bcast', 'optin', 'optout'] as const).find((one) => flags.has(one)) ?? 'default';
  const isBroadcast = mode === 'bcast';
  if (!isBroadcast && prefixes.length > 0) throw failure('PREFIX option requires BCAST mode to be enabled');
  if (tracker && (tracker.mode === 'bcast') !== isBroadcast) throw cannotSwitch('BCAST mode on/off');
  if (isBroadcast && (flags.has('optin') || flags.has('optout')))
    throw failure('OPTIN and OPTOUT are not compatible with BCAST');
  if (flags.has('optin') && flags.has('optout'))
    throw failure("You can't specify both OPTIN mode and OPTOUT mode");
  if (mode.startsWith('opt') && tracker?.mode.startsWith('opt') && tracker.mode !== mode)
    throw cannotSwitch('OPTIN/OPTOUT mode');
  // The empty prefix that a bare BCAST stands for may have been added to others.
  const existing = tracker?.prefixes.has('') ? new Set(['']) : tracker?.prefixes;
  if (prefixes.length > 0) refuseOverlaps(prefixes, existing ?? new Set());
  return {
    mode,
    prefixes: new Set(isBroadcast && prefixes.length === 0 ? [''] : prefixes),
    redirectId,
    skipsOwnChanges: flags.has('noloop'),
  };
}

const tracking: Handler = (ctx, args, reply) => {
  const request = readRequest(ctx, args);
  if (either(args[2], 'on', 'off')) ctx.engine.tracking.enable(ctx.client, optionsFor(ctx.client, request));
  else ctx.engine.tracking.disable(ctx.client);
  reply.ok();
};

const caching: Handler = ({ client: { tracker } }, args, reply) => {
  if (!tracker) {
    throw failure(
      'CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled',
    );
  }
  const [answer, mode] = either(args[2], 'yes', 'no') ? ['YES', 'OPTIN'] : ['NO', 'OPTOUT'];
  if (tracker.mode !== mode.toLowerCase())
    throw failure(`CLIENT CACHING ${answer} is only valid when tracking is enabled in ${mode} mode.`);
  tracker.isExcepted = true;
  reply.ok();
};

const trackingInfo: Handler = ({ client: { tracker } }, _args, reply) => {
  const flags = [tracker ? 'on' : 'off'];
  if (tracker && tracker.mode !== 'default') flags.push(tracker.mode);
  if (tracker?.isExcepted) flags.push(tracker.mode === 'optin' ? 'caching-yes' : 'caching-no');
  if (tracker?.skipsOwnChanges) flags.push('noloop');
  if (tracker?.isRedirectBroken) flags.push('broken_redirect');
  replyWith(reply, {
    flags: textSet(flags),
    redirect: tracker?.redirectId ?? -1,
    prefixes: [...(tracker?.prefixes ?? [])].toSorted(),
  });
};

export const trackingCommands: readonly Declaration[] = [
  command(
    'TRACKING ON|OFF [REDIRECT id] [(PREFIX prefix)...] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]',
    { arity: -3, flags: SESSION },
    tracking,
  ),
  command('CACHING YES|NO', { arity: 3, flags: SESSION }, caching),
  command('TRACKINGINFO', { arity: 2, flags: SESSION }, trackingInfo),

  command('GETREDIR', { arity: 2, flags: SESSION }, (ctx, _args, reply) => {
    reply.integer(ctx.client.tracker?.redirectId ?? -1);
  }),
];
