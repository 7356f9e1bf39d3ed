// A key's whole state is one string. A run reads its keys with one MGET, decides in memory, and writes each
// changed key once. So a refusal writes nothing, and a hundred takes on a hot key cost one read and one write.

import { Library, type Script } from '../../core/script.ts';
import { ALGORITHM_LUA } from './algorithms.ts';
import type { Algorithm } from './options.ts';

const codec = /* lua */ `local encode, decode = struct.pack, struct.unpack`;

/**
 * A state is an array: the format's version, then
 *   BORN    tells this life of the key from any before a reset, so that a refund cannot cross one
 *   TIME    when it was last settled. It never goes back, so a clock that does frees nothing.
 *   BANNED  when its ban ends
 * then each limit's numbers, then each limit's log. `limits` is limit, period and burst for each in turn.
 */
const openStates = /* lua */ `
  local BORN, TIME, BANNED, FIRST = 2, 3, 4, 5
  local count = #limits / 3
  local numbers = BANNED + count * WIDTH
  local format, size = '<B' .. ('d'):rep(numbers - 1), 1 + (numbers - 1) * 8
  local stored, states, expiries = {}, {}, {}

  if last_key > first_key then
    local values, found = redis.call('MGET', unpack(KEYS, first_key, last_key)), 0
    for index = 1, #values do
      if values[index] then found = found + 1 end
      stored[KEYS[first_key + index - 1]] = values[index]
    end
    -- MGET takes a key of another type for a missing one. GET does not, and fails that call alone.
    if found < #values and redis.call('EXISTS', unpack(KEYS, first_key, last_key)) > found then stored = {} end
  end

  local function new_state(born, time)
    local state = {1, born, time, 0, 0, 0, 0, 0, ''}
    for index = FIRST, numbers do state[index] = 0 end
    if LOGGED then for index = 1, count do state[numbers + index] = '' end end
    return state
  end

  local function load_state(key)
    local value, state = stored[key]
    if value == nil then value = redis.call('GET', key) end
    if value then
      state = #value >= size and {decode(format, value)}
      local read = size
      if state and LOGGED then
        for index = 1, count do
          local length = state[BANNED + index * WIDTH]
          state[numbers + index], read = length > 0 and value:sub(read + 1, read + length) or '', read + length
        end
      end
      if not state or state[1] ~= 1 or read ~= #value then
        error('BADDATA The key does not hold limiter state that this release can read. reset() clears it', 0)
      end
      local elapsed = now - state[TIME]
      if elapsed > 0 then
        state[TIME] = now
        for index = 0, count - 1 do
          settle(state, FIRST + index * WIDTH, numbers + index + 1, limits[index * 3 + 1], limits[index * 3 + 2], now, elapsed)
        end
      end
    else
      state = new_state(now, now)
    end
    states[key] = state
    return state
  end`;

/** Writes the keys that were given a time in `expiries`. */
const saveStates = /* lua */ `
  local last_expiry, expiry_text
  for key, expiry in pairs(expiries) do
    local state = states[key]
    -- A key outlives its BORN, so that the next life has a later one.
    if expiry <= state[BORN] then expiry = state[BORN] + 1 end
    if expiry ~= last_expiry then last_expiry, expiry_text = expiry, ('%d'):format(expiry) end
    local value = encode(format, unpack(state, 1, numbers))
    if LOGGED then for index = 1, count do value = value .. state[numbers + index] end end
    redis.call('SET', key, value, 'PXAT', expiry_text)
  end`;

/** Replies as `readDecision` expects. With `commit` at 0 it only looks. */
const decide = /* lua */ `
  local state = states[key] or load_state(key)
  local time, banned_until = state[TIME], state[BANNED]
  local remaining, retry_at, reset_at = math.huge, time, time
  for index = 0, count - 1 do
    local at, per, burst = FIRST + index * WIDTH, limits[index * 3 + 2], limits[index * 3 + 3]
    local left = room(state, at, per, burst)
    if left < remaining then remaining = left end
    if left < cost then
      local fits = fits_at(state, at, numbers + index + 1, limits[index * 3 + 1], per, burst, time, cost)
      if fits > retry_at then retry_at = fits end
    end
  end

  local allowed = remaining >= cost and banned_until <= time
  local takes = allowed and commit == 1
  local bans = not allowed and banMs > 0 and banned_until <= time
  for index = 0, count - 1 do
    local at, limit, per = FIRST + index * WIDTH, limits[index * 3 + 1], limits[index * 3 + 2]
    if takes then add(state, at, numbers + index + 1, limit, per, time, cost) end
    local empty = empty_at(state, at, limit, per, time)
    if empty > reset_at then reset_at = empty end
  end
  if takes then remaining = remaining - cost end
  if bans then banned_until = time + banMs; state[BANNED] = banned_until end

  local status = allowed and 1 or 0
  if banned_until > time then
    status, remaining, retry_at, reset_at = 2, 0, math.max(retry_at, banned_until), math.max(reset_at, banned_until)
  end
  if takes or bans then expiries[key] = reset_at end
  return encode('<Bddddd', status, remaining > 0 and remaining or 0, allowed and 0 or retry_at - now,
    reset_at > time and reset_at - now or 0, time, state[BORN])`;

const refund = /* lua */ `
  local state = states[key] or load_state(key)
  if state[BORN] ~= born then return 0 end
  local time, refunded = state[TIME], 0
  local reset_at = math.max(time + 1, state[BANNED])
  for index = 0, count - 1 do
    local at, limit, per = FIRST + index * WIDTH, limits[index * 3 + 1], limits[index * 3 + 2]
    if give_back(state, at, numbers + index + 1, limit, per, time, cost, takenAtMs) then refunded = 1 end
    reset_at = math.max(reset_at, empty_at(state, at, limit, per, time))
  end
  if refunded == 1 then expiries[key] = reset_at end
  return refunded`;

/** It leaves an empty state for a moment, since a deleted key could be born again in the same millisecond. */
const reset = /* lua */ `
  local readable, state = true, states[key]
  if not state then readable, state = pcall(load_state, key) end
  states[key] = new_state(readable and math.max(now, state[BORN] + 1) or now, now)
  expiries[key] = now`;

/** What a call of any of the scripts has. */
export interface Subject {
  readonly key: string;
  readonly limits: readonly number[];
}

export interface Ask extends Subject {
  readonly cost: number;
  readonly banMs: number;
}

export interface LimiterScripts {
  take: Script<Ask>;
  peek: Script<Omit<Ask, 'banMs'>>;
  refund: Script<Subject & { cost: number; takenAtMs: number; born: number }>;
  reset: Script<Subject>;
}

function defineScripts(algorithm: Algorithm): LimiterScripts {
  const library = new Library(codec, ALGORITHM_LUA[algorithm]);
  const common = {
    keys: ['key'],
    shared: { limits: 'numbers' },
    before: openStates,
    after: saveStates,
  } as const;
  return {
    take: library.script({
      ...common,
      shared: { limits: 'numbers', banMs: 'number' },
      args: { cost: 'number' },
      lua: `local commit = 1 ${decide}`,
    }),
    peek: library.script({
      ...common,
      args: { cost: 'number' },
      readOnly: true,
      lua: `local commit, banMs = 0, 0 ${decide}`,
      after: '',
    }),
    refund: library.script({
      ...common,
      args: { cost: 'number', takenAtMs: 'number', born: 'number' },
      lua: refund,
    }),
    reset: library.script({ ...common, lua: reset }),
  };
}

export const SCRIPTS: Record<Algorithm, LimiterScripts> = {
  sliding: defineScripts('sliding'),
  fixed: defineScripts('fixed'),
  bucket: defineScripts('bucket'),
};
