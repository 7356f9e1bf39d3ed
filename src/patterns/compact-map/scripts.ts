// Each shard of a map is a head and a row of buckets, which are hashes small enough for the server to keep packed.
//
// Buckets are the leaves of a binary tree, numbered as in a heap: with n of them they are n to 2n - 1, and a key's
// hash is the path to its bucket. The shard grows by splitting bucket n into 2n and 2n + 1. So a bucket covers one
// range of hashes, and the edge of a range stays an edge, which is what lets a walk see each pair once.
//
// Keys must be declared, so the caller names the bucket. A script that finds it out of date turns the call back
// with the shard's layout, and with it every later call of that batch on the shard, to keep them in order.
//
// What is too long for a packed hash goes into the head, and leaves a stub in its bucket.

import { hash } from 'node:crypto';
import { Library } from '../../core/script.ts';

export const SALT_LENGTH = 8;
/** How many hex digits of a key's SHA-1 give its path. */
const PATH_DIGITS = 7;
/** Paths are the whole numbers below this. */
export const PATHS = 16 ** PATH_DIGITS;
/** A byte that UTF-8 never has. */
export const STUB = 0xff;
export const LONGEST_TRIED_BYTES = 1024;

/**
 * Low paths are twice as likely as high ones, so the next bucket to split is always about the fullest, and buckets of
 * every size in between exist at all times. With even paths they would all outgrow each of the allocator's size
 * classes together, and leave its pages nearly empty: half as much memory again. `split` has the same formula.
 */
export function pathOf(salt: string, key: string): number {
  const even = Number.parseInt(hash('sha1', salt + key).slice(0, PATH_DIGITS), 16);
  return Math.floor((even * (even + 2 * PATHS)) / (3 * PATHS));
}

const HELPERS = /* lua */ `
  local STUB, DIGEST_LENGTH = '\\${STUB}', 31
  local shards = {}

  local function read_shard(head)
    local fields = call('HMGET', head, '#version', '#salt', '#buckets', '#pairs', '#apart', '#longest')
    local shard = {buckets = 1, pairs = 0, apart = 0, longest = math.huge}
    if fields[1] then
      if fields[1] ~= '1' then error('BADDATA The key does not hold a map that this release can read', 0) end
      shard.salt, shard.buckets, shard.pairs = fields[2], fields[3] + 0, fields[4] + 0
      shard.apart, shard.longest = fields[5] + 0, fields[6] + 0
    end
    shards[head] = shard
    return shard
  end

  -- A bucket's key is its head's, with the salt, a colon and its number in the place of 'head'.
  local function salt_of(head, bucket) return bucket:sub(#head - 3, #head - 4 + ${SALT_LENGTH}) end

  local function is_current(shard, head, bucket)
    local number = bucket:sub(#head - 2 + ${SALT_LENGTH}) + 0
    return not shard.is_stopped and number >= shard.buckets and number < shard.buckets * 2
      and (not shard.salt or shard.salt == salt_of(head, bucket))
  end

  local function layout(shard) return {shard.salt or false, shard.buckets, shard.pairs} end

  local function turn_back(shard)
    shard.is_stopped = true
    return layout(shard)
  end

  local function digest_of(shard, key) return STUB .. redis.sha1hex(shard.salt .. key):sub(1, DIGEST_LENGTH - 1) end

  local function drop_apart(shard, head, field)
    if call('HDEL', head, 'v' .. field, 'k' .. field) > 0 then shard.apart = call('HINCRBY', head, '#apart', '-1') end
  end

  local function count_removed(shard, head, count)
    shard.pairs = call('HINCRBY', head, '#pairs', -count)
    if shard.pairs > 0 then return end
    call('DEL', head)
    shards[head] = nil
  end`;

const library = new Library([HELPERS], { irreplaceable: true });

const KEYS = ['head', 'bucket'] as const;
const READ_SHARD = /* lua */ `local shard = shards[head] or read_shard(head)`;
const CHECK_BUCKET = /* lua */ `
  ${READ_SHARD}
  if not is_current(shard, head, bucket) then return turn_back(shard) end`;
const FIND_FIELD = /* lua */ `local field = #key > shard.longest and digest_of(shard, key) or key`;

// A pair is only ever in its own bucket, so one that is found needs no look at the shard's layout.
export const get = library.script({
  keys: KEYS,
  args: { key: 'string' },
  readOnly: true,
  lua: /* lua */ `
    local value = call('HGET', bucket, key)
    local known = shards[head]
    if value and not (known and known.is_stopped) then
      return value ~= STUB and value or call('HGET', head, 'v' .. key)
    end
    ${CHECK_BUCKET}
    ${FIND_FIELD}
    return field ~= key and call('HGET', bucket, field) == STUB and call('HGET', head, 'v' .. field)`,
});

export const set = library.script({
  keys: KEYS,
  shared: { meanPairs: 'number', longestBytes: 'number' },
  args: { key: 'string', value: 'string' },
  lua: /* lua */ `
    ${CHECK_BUCKET}
    if shard.pairs >= shard.buckets * meanPairs then return turn_back(shard) end
    if not shard.salt then
      -- Which keys go by their digest is settled for good, or a change of the server's settings would hide some.
      call('HSET', head, '#version', '1', '#salt', salt_of(head, bucket), '#buckets', '1',
        '#pairs', call('HLEN', bucket), '#apart', '0', '#longest', math.max(longestBytes, DIGEST_LENGTH))
      shard = read_shard(head)
    end
    ${FIND_FIELD}
    local is_apart = #value > longestBytes or field ~= key
    if call('HSET', bucket, field, is_apart and STUB or value) == 1 then
      shard.pairs = call('HINCRBY', head, '#pairs', '1')
    end
    if is_apart then
      if field ~= key then call('HSET', head, 'k' .. field, key) end
      if call('HSET', head, 'v' .. field, value) == 1 then shard.apart = call('HINCRBY', head, '#apart', '1') end
    elseif shard.apart > 0 then
      drop_apart(shard, head, field)
    end`,
});

export const remove = library.script({
  keys: KEYS,
  args: { key: 'string' },
  lua: /* lua */ `
    ${CHECK_BUCKET}
    ${FIND_FIELD}
    if call('HDEL', bucket, field) == 0 then return 0 end
    if shard.apart > 0 then drop_apart(shard, head, field) end
    count_removed(shard, head, 1)
    return 1`,
});

/** Gives a bucket's keys and values in turn, inside a list of one. A value that is kept apart stays a stub. */
export const readBucket = library.script({
  keys: KEYS,
  readOnly: true,
  lua: /* lua */ `
    ${CHECK_BUCKET}
    local flat = call('HGETALL', bucket)
    for index = 1, shard.apart > 0 and #flat or 0, 2 do
      if flat[index]:byte() == ${STUB} then flat[index] = call('HGET', head, 'k' .. flat[index]) end
    end
    return {flat}`,
});

export const dropBucket = library.script({
  keys: KEYS,
  lua: /* lua */ `
    ${CHECK_BUCKET}
    local fields = call('HKEYS', bucket)
    if #fields == 0 then return end
    call('DEL', bucket)
    for index = 1, shard.apart > 0 and #fields or 0 do drop_apart(shard, head, fields[index]) end
    count_removed(shard, head, #fields)`,
});

export const count = library.script({
  keys: KEYS,
  readOnly: true,
  lua: /* lua */ `
    ${CHECK_BUCKET}
    return {{shard.pairs, shard.salt and shard.buckets or 0, shard.apart}}`,
});

/** Does nothing unless `bucket` is the next to split. Both halves are new keys, so they start out packed. */
export const split = library.script({
  keys: [...KEYS, 'low', 'high'],
  repeatable: true,
  lua: /* lua */ `
    ${READ_SHARD}
    local salt, number = shard.salt, shard.buckets
    if not salt or bucket:sub(#head - 3) ~= ('%s:%d'):format(salt, number) then return layout(shard) end
    local first_high = number * 2 + 1
    while first_high < ${PATHS} do first_high = first_high * 2 end
    first_high = first_high - ${PATHS}
    local flat, sha1, tonumber = call('HGETALL', bucket), redis.sha1hex, tonumber
    local lows, highs = {}, {}
    for index = 1, #flat, 2 do
      local field = flat[index]
      local digits = shard.apart > 0 and field:byte() == ${STUB} and field:sub(2) or sha1(salt .. field)
      local even = tonumber(digits:sub(1, ${PATH_DIGITS}), 16)
      local half = even * (even + ${2 * PATHS}) / ${3 * PATHS} < first_high and lows or highs
      local length = #half
      half[length + 1], half[length + 2] = field, flat[index + 1]
    end
    -- Only a head that was evicted leaves these behind.
    if call('EXISTS', low, high) > 0 then call('DEL', low, high) end
    if #lows > 0 then call('HSET', low, unpack(lows)) end
    if #highs > 0 then call('HSET', high, unpack(highs)) end
    shard.buckets = call('HINCRBY', head, '#buckets', '1')
    call('DEL', bucket)
    return layout(shard)`,
});

/**
 * Finds how many pairs, and how long a value, a hash can have and stay packed, by growing two until they unpack.
 * It looks no further than a map has use for. Where OBJECT is denied it gives nothing.
 */
export const probe = library.script({
  keys: ['wide', 'long'],
  repeatable: true,
  lua: /* lua */ `
    local function is_packed(key) return call('OBJECT', 'ENCODING', key) == 'listpack' end
    if not redis.acl_check_cmd('OBJECT', 'ENCODING', wide) then return end
    local entries, bytes = 0, 0
    while entries < 200 do
      call('HSET', wide, entries, '')
      if not is_packed(wide) then break end
      entries = entries + 1
    end
    while bytes < ${LONGEST_TRIED_BYTES} do
      local more = bytes + (bytes < 64 and 1 or 16)
      call('HSET', long, '', ('x'):rep(more))
      if not is_packed(long) then break end
      bytes = more
    end
    call('DEL', wide, long)
    return {entries, bytes}`,
});
