// What each algorithm does with one limit's numbers, which are `state[at]`, `state[at + 1]` and so on.
// docs/keys.md describes them: they are a stored format.
//
//   WIDTH      how many numbers a limit has. All are 0 for a new key.
//   LOGGED     whether a limit also has a log, `state[log]`, whose length in bytes is its last number
//   settle     drops what no longer counts at `time`, `elapsed` after the state was last settled
//   room       how much can be taken
//   add        takes `cost`, which fits
//   fits_at    when a `cost` that does not fit will
//   empty_at   when nothing will count any more
//   give_back  undoes a take if it still counts, and says whether it did

import type { Algorithm } from './options.ts';

/**
 * Numbers: the total that counts, the time and cost of the newest entry, and the length of the log.
 * The log has the older entries, oldest first. Keeping the newest apart lets most takes leave the log alone.
 *
 * Takes in one millisecond are one entry. Above a limit of 100, so are takes in one hundredth of the period,
 * and the entry has the time of the last. So there are at most 101 entries, and quota is never freed early.
 */
const sliding = /* lua */ `
  local WIDTH, LOGGED = 4, true
  local ENTRY, ENTRY_BYTES, MOST_EXACT = '<I6I6', 12, 100

  local function settle(state, at, log, limit, per, time)
    local edge = time - per
    if state[at + 1] <= edge then
      state[at], state[at + 1], state[at + 2], state[at + 3], state[log] = 0, 0, 0, 0, ''
      return
    end
    local entries, position = state[log], 1
    while position < #entries do
      local taken_at, cost = decode(ENTRY, entries, position)
      if taken_at > edge then break end
      state[at], position = state[at] - cost, position + ENTRY_BYTES
    end
    if position > 1 then state[log], state[at + 3] = entries:sub(position), #entries - position + 1 end
  end

  local function room(state, at, per, burst)
    return burst - state[at]
  end

  local function add(state, at, log, limit, per, time, cost)
    local newest_at, newest_cost = state[at + 1], state[at + 2]
    if newest_cost > 0 and newest_at ~= time then
      local slot = limit > MOST_EXACT and math.ceil(per / MOST_EXACT) or 1
      if time - time % slot > newest_at then
        state[log] = state[log] .. encode(ENTRY, newest_at, newest_cost)
        state[at + 3], newest_cost = state[at + 3] + ENTRY_BYTES, 0
      end
    end
    state[at], state[at + 1], state[at + 2] = state[at] + cost, time, newest_cost + cost
  end

  local function fits_at(state, at, log, limit, per, burst, time, cost)
    local excess = state[at] + cost - limit
    for position = 1, #state[log], ENTRY_BYTES do
      local taken_at, taken = decode(ENTRY, state[log], position)
      excess = excess - taken
      if excess <= 0 then return taken_at + per end
    end
    return state[at + 1] + per
  end

  local function empty_at(state, at, limit, per, time)
    return state[at] > 0 and state[at + 1] + per or time
  end

  local function give_back(state, at, log, limit, per, time, cost, taken_at)
    if taken_at <= time - per then return false end
    local entries = state[log] .. encode(ENTRY, state[at + 1], state[at + 2])
    for position = 1, #entries, ENTRY_BYTES do
      local entry_at, entry_cost = decode(ENTRY, entries, position)
      if entry_at >= taken_at then
        if entry_cost < cost then return false end
        local rest = entry_cost > cost and encode(ENTRY, entry_at, entry_cost - cost) or ''
        entries = entries:sub(1, position - 1) .. rest .. entries:sub(position + ENTRY_BYTES)
        state[at], state[at + 1], state[at + 2] = state[at] - cost, 0, 0
        if #entries > 0 then state[at + 1], state[at + 2] = decode(ENTRY, entries, #entries - ENTRY_BYTES + 1) end
        state[log] = entries:sub(1, -ENTRY_BYTES - 1)
        state[at + 3] = #state[log]
        return true
      end
    end
    return false
  end`;

/** Numbers: the total taken in the window, and when the window ends. It opens with a take. */
const fixed = /* lua */ `
  local WIDTH, LOGGED = 2, false

  local function settle(state, at, log, limit, per, time)
    if state[at + 1] <= time then state[at], state[at + 1] = 0, 0 end
  end

  local function room(state, at, per, burst)
    return burst - state[at]
  end

  local function add(state, at, log, limit, per, time, cost)
    if state[at + 1] == 0 then state[at + 1] = time + per end
    state[at] = state[at] + cost
  end

  local function fits_at(state, at)
    return state[at + 1]
  end

  local function empty_at(state, at, limit, per, time)
    return state[at] > 0 and state[at + 1] or time
  end

  local function give_back(state, at, log, limit, per, time, cost, taken_at)
    if taken_at < state[at + 1] - per or state[at] < cost then return false end
    state[at] = state[at] - cost
    if state[at] == 0 then state[at + 1] = 0 end
    return true
  end`;

/**
 * One number: the tokens missing from the bucket, times the period in milliseconds. In that unit a millisecond
 * refills exactly `limit`, so no fraction is ever rounded away.
 */
const bucket = /* lua */ `
  local WIDTH, LOGGED = 1, false
  local ceil = math.ceil

  local function settle(state, at, log, limit, per, time, elapsed)
    local missing = state[at] - elapsed * limit
    state[at] = missing > 0 and missing or 0
  end

  local function room(state, at, per, burst)
    return burst - ceil(state[at] / per)
  end

  local function add(state, at, log, limit, per, time, cost)
    state[at] = state[at] + cost * per
  end

  local function fits_at(state, at, log, limit, per, burst, time, cost)
    return time + math.max(1, ceil((state[at] - (burst - cost) * per) / limit))
  end

  local function empty_at(state, at, limit, per, time)
    return time + ceil(state[at] / limit)
  end

  local function give_back(state, at, log, limit, per, time, cost, taken_at)
    local not_refilled = math.min(state[at], cost * per - (time - taken_at) * limit)
    if not_refilled <= 0 then return false end
    state[at] = state[at] - not_refilled
    return true
  end`;

export const ALGORITHM_LUA: Record<Algorithm, string> = { sliding, fixed, bucket };
