// The scripts that work on one edge, or count them.

import { BOTH_USERS, library } from './library.ts';

export const UNCHANGED = 0;
export const CHANGED = 1;
export const BLOCKED = 2;
export const REMOVING = 3;

/** A run reads the state once, and reserves a number for each call that it has left when it first needs one. */
const EDGE_LOCALS = /* lua */ `
  local current, has_removals, number
  local function is_removing(state, a, b)
    if current ~= state then
      local format = call('HGET', state, 'format')
      if format and format ~= '1' then
        error({err = 'BADDATA A graph is not in a format that this release reads'})
      end
      if not format then call('HSET', state, 'format', '1', 'last', '0') end
      current, has_removals, number = state, call('HLEN', state) > 2, nil
    end
    return has_removals and call('HEXISTS', state, '-' .. a) + call('HEXISTS', state, '-' .. b) > 0
  end
  local function next_number(state, calls_left)
    number = (number or call('HINCRBY', state, 'last', calls_left) - calls_left) + 1
    return ('%d'):format(number)
  end`;

const PAIR = { a: 'string', b: 'string' } as const;

/** It takes the ids from the keys, which costs less than sending them again. `in:` is a byte shorter than `out:`. */
export const follow = library.script({
  keys: ['outA', 'inB', 'barsA', 'state'],
  shared: { idAt: 'number' },
  locals: EDGE_LOCALS,
  lua: /* lua */ `
    local a, b = sub(outA, idAt), sub(inB, idAt - 1)
    call('ZCARD', inB)
    if (has_removals or current ~= state) and is_removing(state, a, b) then return ${REMOVING} end
    if call('ZSCORE', barsA, b) then return ${BLOCKED} end
    local score = next_number(state, (last_key - key_index + 1) / 4)
    if call('ZADD', outA, 'NX', score, b) == 0 then return ${UNCHANGED} end
    call('ZADD', inB, score, a)
    return ${CHANGED}`,
});

export const unfollow = library.script({
  keys: ['outA', 'inB'],
  args: PAIR,
  lua: /* lua */ `
    if not call('ZSCORE', outA, b) or call('ZREM', inB, a) == 0 then return ${UNCHANGED} end
    call('ZREM', outA, b)
    return ${CHANGED}`,
});

export const block = library.script({
  keys: BOTH_USERS,
  args: PAIR,
  locals: EDGE_LOCALS,
  lua: /* lua */ `
    for at = key_index, key_index + 5 do call('ZCARD', KEYS[at]) end
    local is_blocking = (call('ZSCORE', barsA, b) or 0) + 0 > 0
    if is_removing(state, a, b) then return ${REMOVING} end
    if is_blocking then return ${UNCHANGED} end
    call('ZADD', barsA, next_number(state, (last_key - key_index + 1) / 7), b)
    call('ZADD', barsB, 'NX', '0', a)
    call('ZREM', outA, b) call('ZREM', inB, a)
    call('ZREM', outB, a) call('ZREM', inA, b)
    return ${CHANGED}`,
});

export const unblock = library.script({
  keys: ['barsA', 'barsB'],
  args: PAIR,
  lua: /* lua */ `
    if (call('ZSCORE', barsA, b) or 0) + 0 == 0 then return ${UNCHANGED} end
    if (call('ZSCORE', barsB, a) or 0) + 0 > 0 then
      call('ZADD', barsA, '0', b)
    else
      call('ZREM', barsA, b)
      call('ZREM', barsB, a)
    end
    return ${CHANGED}`,
});

/** The plain command gives a score. The script gives 1 or 0, since a list and a text for each call cost it far more. */
export const isListed = library.read({
  command: 'ZMSCORE',
  key: 'list',
  args: { id: 'string' },
  lua: `return (call('ZSCORE', list, id) or '0') ~= '0' and 1 or 0`,
});

export const counts = library.script({
  keys: ['outA', 'inA'],
  readOnly: true,
  lua: `return {call('ZCARD', outA), call('ZCARD', inA)}`,
});
