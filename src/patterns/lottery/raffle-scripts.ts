// A raffle's fields, beside those of its ledger:
//
//   e<id>   is there for whoever has entered, winners included
//   p<n>    the entrant at place n of those who can still win, from 1 to #size
//
// A draw is the first steps of a Fisher-Yates shuffle: it takes a random place, and fills it from the last.

import { randomBytes } from 'node:crypto';
import { library } from './ledger-scripts.ts';

const WORD_BYTES = 6;
/** Even among 2^32 entrants only one word in 65,536 is passed over, so these run out once in 10^27 draws. */
const SPARE_WORDS = 16;
const NO_WORDS = Buffer.alloc(0);

/** Enough to choose so many winners. */
export function randomWords(winners: number): Buffer {
  return winners === 0 ? NO_WORDS : randomBytes((winners + SPARE_WORDS) * WORD_BYTES);
}

/**
 * It shuffles places, so that the entrants can be read in one go. Until then a stored entrant is the index of its
 * field in `unread`. The pool is the first `kept` stored places, and then the first `added` of `newcomers`. `moved` has
 * who is now in each field that changed, and `chosen` who has been taken.
 */
const SHUFFLE = /* lua */ `
  local kept, added, unread_count, taken, at, loaded = 0, 0, 0, 0, 1, nil
  local newcomers, moved, unread, chosen = {}, {}, {}, {}

  local function stored_at(field)
    unread_count = unread_count + 1
    unread[unread_count] = field
    return unread_count
  end

  -- A random word from the top of the range, which would favour low places, is passed over.
  local function take(count)
    local size, decode = kept + added, struct.unpack
    for last = size, count < size and size - count + 1 or 1, -1 do
      local word, filler
      repeat
        word, at = decode('<I${WORD_BYTES}', random, at)
      until word < 2 ^ ${WORD_BYTES * 8} - 2 ^ ${WORD_BYTES * 8} % last
      if added > 0 then
        filler, added = newcomers[added], added - 1
      else
        local field = format('p%d', last)
        filler, kept = moved[field] or stored_at(field), kept - 1
        moved[field] = nil
      end
      local place = word % last + 1
      taken = taken + 1
      if place == last then chosen[taken] = filler
      elseif place > kept then chosen[taken], newcomers[place - kept] = newcomers[place - kept], filler
      else
        local field = format('p%d', place)
        chosen[taken], moved[field] = moved[field] or stored_at(field), filler
      end
    end
  end

  local function load_chosen()
    loaded = in_parts('HMGET', book, unread) or unread
    for index = 1, taken do chosen[index] = loaded[chosen[index]] or chosen[index] end
  end

  local function pack_chosen(head, from, to)
    if from == to then return head .. label(chosen[from]) .. chosen[from] end
    local parts = {head}
    for index = from, to do
      parts[2 * (index - from) + 2], parts[2 * (index - from) + 3] = label(chosen[index]), chosen[index]
    end
    return table.concat(parts)
  end`;

export const sample = library.script({
  keys: ['book'],
  args: { count: 'number', random: 'bytes' },
  readOnly: true,
  repeatable: true,
  lua: /* lua */ `
    ${SHUFFLE}
    kept = (call('HGET', book, '#size') or 0) + 0
    take(count)
    load_chosen()
    return pack_chosen('', 1, taken)`,
});

/**
 * `steps` is the JSON of three lists: different entrants, different ids of draws, and for each draw its count and how
 * many of the entrants come before it. Gives a text with a 1 for each entrant who is new and a 0 for the others, and
 * then the result that is stored under each id.
 */
export const play = library.script({
  keys: ['book'],
  args: { steps: 'string', random: 'bytes', rememberMs: 'number' },
  repeatable: true,
  confirmed: true,
  // A call adds at least four characters, so a party that takes no more fills its batch.
  weigh: ({ steps }) => steps.length / 4,
  lua: /* lua */ `
    ${SHUFFLE}
    local entrants, ids, plan = unpack(cjson.decode(steps))
    local fields, first_draw = {'#size', '#last', '#oldest'}, 3 + #entrants
    for index = 1, #entrants do fields[3 + index] = 'e' .. entrants[index] end
    for index = 1, #ids do fields[first_draw + index] = 'r' .. ids[index] end
    local found = call('HMGET', book, unpack(fields))
    local stored_size = (found[1] or 0) + 0
    local answers, words, length, ends, entered = {}, {}, 0, {[0] = 0}, 0
    kept = stored_size
    for draw = 1, #ids + 1 do
      local before = plan[2 * draw] or #entrants
      for index = entered + 1, before do
        answers[index] = found[3 + index] and '0' or '1'
        if not found[3 + index] then
          added = added + 1
          newcomers[added], words[length + 1], words[length + 2], length = entrants[index], fields[3 + index], '', length + 2
        end
      end
      if ids[draw] and not found[first_draw + draw] then take(plan[2 * draw - 1]) end
      entered, ends[draw] = before, taken
    end

    load_chosen()
    local replies, new_ids, head, head_count = {table.concat(answers)}, {}, nil, nil
    for draw = 1, #ids do
      local result, count = found[first_draw + draw], plan[2 * draw - 1]
      if not result then
        if count ~= head_count then head, head_count = result_head(count), count end
        result, new_ids[#new_ids + 1] = pack_chosen(head, ends[draw - 1] + 1, ends[draw]), ids[draw]
        words[length + 1], words[length + 2], length = fields[first_draw + draw], result, length + 2
      end
      replies[draw + 1] = result
    end
    if length == 0 then return replies end
    for field, entrant in pairs(moved) do
      words[length + 1], words[length + 2], length = field, loaded[entrant] or entrant, length + 2
    end
    for index = 1, added do
      words[length + 1], words[length + 2], length = format('p%d', kept + index), newcomers[index], length + 2
    end
    local size = kept + added
    words[length + 1], words[length + 2] = '#size', format('%d', size)
    record(book, words, new_ids, found[2], found[3], rememberMs)
    local emptied = {}
    for place = size + 1, stored_size do emptied[place - size] = format('p%d', place) end
    in_parts('HDEL', book, emptied)
    return replies`,
});
