import { Library, type Script } from '../../core/script.ts';
import { ALGORITHMS, type Algorithm } from './algorithms.ts';
import type { AlgorithmName, Rules } from './options.ts';
import { STATE_HELPERS, stateLua, type StateLua } from './state.ts';

/** A limiter's options under the names that its Lua uses: `banMs`, `limit1`, `per1`, `burst1`, `limit2`… */
export type SharedRules = Readonly<Record<string, number>>;

interface Subject {
  readonly key: string;
  readonly shared: SharedRules;
}

export interface Ask extends Subject {
  readonly cost: number;
}

export interface LimiterScripts {
  take: Script<Ask>;
  peek: Script<Ask>;
  refund: Script<Ask & { takenAtMs: number; bornAtMs: number }>;
  reset: Script<Subject>;
}

const REFUSE_UNREADABLE = /* lua */ `
  error('BADDATA The key does not hold limiter state that this release can read. reset() clears it', 0)`;

/** Answers `times` equal calls, as decision.ts expects. With `commits` it takes and bans. */
function decide(algorithm: Algorithm, state: StateLua, commits: boolean): string {
  // With the same arguments, every key of a run that is new comes to the same state and the same answer.
  const likeLastNewKey = /* lua */ `
    if new_reply and not value and cost == new_cost and times == new_times then
      local expiry_text = new_expiry
      ${state.create('new_state')}
      written[key] = true
      return new_reply
    end`;
  return /* lua */ `
    ${state.fetch}
    ${commits ? likeLastNewKey : ''}
    ${state.load(REFUSE_UNREADABLE)}
    local commits, changed, remaining = ${commits}, false, 1e15
    ${state.forEachLimit(`local room = ${algorithm.room} if room < remaining then remaining = room end`)}

    local allowed = times
    if remaining < cost or banned_until > time then
      allowed = 0
    elseif commits then
      if remaining < cost * times then allowed = (remaining - remaining % cost) / cost end
      local cost = cost * allowed
      ${state.forEachLimit(algorithm.add)}
      changed, remaining = true, remaining - cost
    end

    local retry_at = now
    if allowed < times then
      ${state.forEachLimit(`
        if ${algorithm.room} < cost then
          ${algorithm.findFitsAt}
          if fits_at > retry_at then retry_at = fits_at end
        end`)}
      if commits and banMs > 0 and banned_until <= time then changed, banned_until = true, time + banMs end
    end

    ${state.findEmptyAt}
    local empty_after = empty_at > time and empty_at - now or 0
    local reply = allowed == times and encode('<ddddd', allowed, remaining, empty_after, time, born)
      or encode('<ddddddd', allowed, remaining, empty_after, time, born,
        retry_at - now, banned_until > time and banned_until - now or 0)
    if changed then
      ${state.save}
      if written and not value then
        new_cost, new_times, new_state, new_expiry, new_reply = cost, times, state, expiry_text, reply
      end
    end
    return reply`;
}

function defineScripts(algorithm: Algorithm, limits: number, sharedNames: string[]): LimiterScripts {
  const state = stateLua(algorithm, limits);
  const library = new Library([STATE_HELPERS, algorithm.helpers]);
  const shared = Object.fromEntries(sharedNames.map((name) => [name, 'number'] as const));
  const common = { keys: ['key'], shared, locals: state.locals } as const;
  const asking = {
    ...common,
    args: { cost: 'number' },
    merges: true,
    locals: `${state.locals}, new_cost, new_times, new_state, new_expiry, new_reply`,
  } as const;

  return {
    take: library.script({ ...asking, lua: decide(algorithm, state, true) }),

    peek: library.script({ ...asking, readOnly: true, lua: decide(algorithm, state, false) }),

    refund: library.script({
      ...common,
      args: { cost: 'number', takenAtMs: 'number', bornAtMs: 'number' },
      lua: /* lua */ `
        ${state.fetch}
        ${state.load(REFUSE_UNREADABLE)}
        local changed = false
        if born == bornAtMs then ${state.forEachLimit(algorithm.giveBack)} end
        if not changed then return 0 end
        ${state.findEmptyAt}
        ${state.save}
        return 1`,
    }),

    // It leaves an empty state for a moment, since a deleted key could be born again in the same millisecond.
    reset: library.script({
      ...common,
      lua: /* lua */ `
        ${state.fetch}
        ${state.load('')}
        local born_before = born
        ${state.clear}
        born = math.max(now, born_before + 1)
        local empty_at = now
        ${state.save}`,
    }),
  };
}

export function sharedRules({ algorithm, limits, banMs }: Rules): SharedRules {
  const shared: Record<string, number> = { banMs };
  for (const [index, { limit, perMs, burst }] of limits.entries()) {
    shared[`limit${index + 1}`] = limit;
    shared[`per${index + 1}`] = perMs;
    if (algorithm === 'bucket') shared[`burst${index + 1}`] = burst;
  }
  return shared;
}

const defined: Record<AlgorithmName, LimiterScripts[]> = { sliding: [], fixed: [], bucket: [] };

/** Limiters with the same algorithm and as many limits have the same scripts. */
export function scriptsFor(rules: Rules): LimiterScripts {
  const { algorithm, limits } = rules;
  return (defined[algorithm][limits.length] ??= defineScripts(
    ALGORITHMS[algorithm],
    limits.length,
    Object.keys(sharedRules(rules)),
  ));
}
