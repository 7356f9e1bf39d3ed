// The scripts of a set of named JSON values. format.ts says how it is stored.

import { Library } from '../script.ts';
import { KEPT_VERSIONS, MOST_BYTES, MOST_ENTRIES } from './format.ts';

const KEPT_REMOVALS = 100;
const MOST_SWEPT = 100;

/** The first element of the reply to a write. */
export const Outcome = { written: 0, repeated: 1, behind: 2, conflict: 3, absent: 4 } as const;

const HELPERS = /* lua */ `
  local format = string.format

  -- Its version, token, bytes and horizon.
  local function parse_head(head)
    if not head then return 0, '', 0, 0 end
    local version, token, bytes, horizon = head:match('^1 (%d+) (%S+) (%d+) (%d+)$')
    if not version then error({err = 'BADDATA The stored state is not in a format that this release reads'}) end
    return version + 0, token, bytes + 0, horizon + 0
  end

  local function read_head(state) return parse_head(call('HGET', state, 'head')) end

  local function head_text(version, token, bytes, horizon)
    return format('1 %d %s %d %d', version, token, bytes, horizon)
  end

  local function version_of(field, record) return record and tonumber(record:sub(#field + 4, #field + 19)) or 0 end

  -- 0 for none, and for the mark of a removal.
  local function size_of(field, record) return record and #record > #field + 21 and #record or 0 end

  local function next_place(place) return format('%d', ((place or -1) + 1) % ${KEPT_VERSIONS}) end

  -- Gives the new horizon.
  local function forget_removals(state, history, removed, horizon)
    for _ = ${KEPT_REMOVALS + 1}, call('ZCARD', removed) do
      local oldest, places = call('ZPOPMIN', removed), {}
      for place = 1, ${KEPT_VERSIONS} do places[place] = format('%s%d', oldest[1], place - 1) end
      call('HDEL', history, oldest[1], unpack(places))
      call('HDEL', state, oldest[1])
      horizon = math.max(horizon, oldest[2] + 0)
    end
    return horizon
  end

  -- A write stands even if its user may not publish: readers then find it by asking.
  local function notify(channel, notice) return tonumber(redis.pcall('PUBLISH', channel, notice)) or 0 end`;

const library = new Library([HELPERS], { irreplaceable: true });

/** Gives the head and every record as lines, or nothing if the caller has them already. */
export const read = library.script({
  keys: ['state'],
  args: { known: 'string' },
  readOnly: true,
  lua: /* lua */ `
    local _, token = read_head(state)
    if token ~= known then return table.concat(call('HVALS', state), '\\n') end`,
});

/** What `restore` and `askForCopies` answer if they did nothing. Otherwise it is how many on this server heard them. */
export const NOT_NEEDED = -1;

/** If nothing is stored, has every follower read the state, and so put back what it has. */
export const askForCopies = library.script({
  keys: ['state'],
  shared: { channel: 'string' },
  readOnly: true,
  lua: `return read_head(state) > 0 and ${NOT_NEEDED} or notify(channel, '')`,
});

/**
 * `changes` is the JSON of two lists: fields, and what follows the time in their records. They take one version each.
 * A removal comes alone, and so does a change that has an `expected` version rather than -1.
 *
 * It answers with the outcome and the first version, or the one that stood in the way. For changes that were made it
 * goes on with the places, from 1, of those that found no room; and if it made them now, with the token before, the
 * time and the horizon.
 */
export const write = library.script({
  keys: ['state', 'history', 'removed', 'writes'],
  args: { changes: 'string', removes: 'number', token: 'string', expected: 'number', seen: 'number' },
  shared: { channel: 'string', rememberMs: 'number', isSpoilt: 'number' },
  // A change adds more than 16 characters, so a party that takes no more fills its batch.
  weigh: ({ changes }) => changes.length / 16,
  repeatable: true,
  lua: /* lua */ `
    local repeated = call('ZSCORE', writes, token)
    if repeated then
      local receipt = call('ZRANGE', writes, repeated, repeated, 'BYSCORE')[2]
      return {${Outcome.repeated}, repeated + 0, receipt and cjson.decode(receipt:sub(#token + 1)) or {}}
    end
    local fields, tails = unpack(cjson.decode(changes))
    local found = call('HMGET', state, 'head', unpack(fields))
    local last, before, bytes, horizon = parse_head(found[1])
    if last < seen or isSpoilt == 1 then return {${Outcome.behind}} end
    if expected >= 0 or removes == 1 then
      local current = size_of(fields[1], found[2]) > 0 and version_of(fields[1], found[2]) or 0
      if expected >= 0 and expected ~= current then return {${Outcome.conflict}, current} end
      if removes == 1 and current == 0 then return {${Outcome.absent}, 0} end
    end

    -- The time keeps versions rising when the last ones have been lost.
    local first, time, places = math.max(last + 1, now), format('",%d,', now), call('HMGET', history, unpack(fields))
    local notice, words, past, made, revived, refused, latest, entries = {''}, {}, {}, 0, {}, {}, {}, nil
    for index = 1, #fields do
      local field, earlier = fields[index], latest[fields[index]]
      local record = format('[%s,"%016d', field, first + index - 1) .. time .. tails[index] .. ']'
      local stored = removes == 1 and format('[%s,"%016d"]', field, first) or record
      local old = earlier and words[2 * earlier] or found[index + 1]
      local old_size = size_of(field, old)
      local growth = (removes == 1 and 0 or #record) - old_size
      if old_size == 0 and not entries then entries = math.max(0, call('HLEN', state) - 1) - call('ZCARD', removed) end
      if growth > 0 and bytes + growth > ${MOST_BYTES} or old_size == 0 and entries >= ${MOST_ENTRIES} then
        refused[#refused + 1] = index
      else
        if old_size == 0 then entries, revived[#revived + 1] = entries + 1, old and field or nil end
        local place = next_place(earlier and past[4 * earlier] or places[index])
        made, bytes = made + 1, bytes + growth
        latest[field], notice[made + 1], words[2 * made - 1], words[2 * made] = made, record, field, stored
        past[4 * made - 3], past[4 * made - 2], past[4 * made - 1], past[4 * made] = field .. place, record, field, place
      end
    end
    if made == 0 then return {${Outcome.written}, first, refused} end

    local version, score = first + #fields - 1, format('%d', first)
    call('HSET', history, unpack(past))
    if #revived > 0 then call('ZREM', removed, unpack(revived)) end
    if removes == 1 then
      call('ZADD', removed, score, fields[1])
      horizon = forget_removals(state, history, removed, horizon)
    end
    call('HSET', state, 'head', head_text(version, token, math.max(0, bytes), horizon), unpack(words))
    call('ZADD', writes, score, token)
    if #refused > 0 then call('ZADD', writes, score, token .. cjson.encode(refused)) end
    local forgotten = math.min(${MOST_SWEPT}, call('ZCOUNT', writes, '-inf', format('%d', now - rememberMs)))
    if forgotten > 0 then call('ZREMRANGEBYRANK', writes, 0, forgotten - 1) end
    notice[1] = format('%s %s %d %d', before, token, version, horizon)
    notify(channel, table.concat(notice, '\\n'))
    return {${Outcome.written}, first, refused, before, now, horizon}`,
});

/** Puts back each of `losses`, unless its entry has changed since it was found. */
export const restore = library.script({
  keys: ['state', 'history', 'removed'],
  args: { losses: 'string', token: 'string', seen: 'number', seenHorizon: 'number' },
  shared: { channel: 'string' },
  repeatable: true,
  lua: /* lua */ `
    local version, _, bytes, horizon = read_head(state)
    local has_restored, revived = false, {}
    for _, loss in ipairs(cjson.decode(losses)) do
      local field, found, record = unpack(loss)
      local old, own_version = call('HGET', state, field), version_of(field, record)
      if version_of(field, old) == found and (old or own_version > horizon) then
        if size_of(field, record) == 0 then
          call('ZADD', removed, format('%d', own_version), field)
        else
          local place = next_place(call('HGET', history, field))
          call('HSET', history, field .. place, record, field, place)
          if old and size_of(field, old) == 0 then revived[#revived + 1] = field end
        end
        call('HSET', state, field, record)
        has_restored, version = true, math.max(version, own_version)
        bytes = math.max(0, bytes - size_of(field, old)) + size_of(field, record)
      end
    end
    if not has_restored then return ${NOT_NEEDED} end
    for _, field in ipairs(revived) do call('ZREM', removed, field) end
    horizon = forget_removals(state, history, removed, math.max(horizon, seenHorizon))
    call('HSET', state, 'head', head_text(math.max(version, seen), token, bytes, horizon))
    return notify(channel, '')`,
});

/** An entry's records up to a version, newest first. */
export const readHistory = library.script({
  keys: ['history'],
  args: { field: 'string', newest: 'number', limit: 'number' },
  readOnly: true,
  lua: /* lua */ `
    local last, records = call('HGET', history, field), {}
    for age = 0, last and ${KEPT_VERSIONS - 1} or -1 do
      local record = call('HGET', history, format('%s%d', field, (last - age) % ${KEPT_VERSIONS}))
      if record and version_of(field, record) <= newest then records[#records + 1] = record end
      if not record or #records == limit then break end
    end
    return records`,
});
