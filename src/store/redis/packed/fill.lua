-- Sets rows and names, which are fields of hashes, if none of them exists, and says whether it did.
--
-- KEYS  the hash of long rows, if there is one; the bucket of each run of fields
-- ARGV  as for rows.lua, the length of the longest row that stays in its bucket; how many fields are
--       rows, which come first; each run's length, in two bytes; the fields and values, as texts

local function fill()
  local longest, row_count = tonumber(take_argument()), tonumber(take_argument())
  local long_key, lengths, items, try = longest and take_key(), take_argument(), take_texts(), redis.pcall
  local runs = #lengths / 2
  local before_keys = take_keys(runs) - 1
  lengths = { unpack_bytes('>' .. ('I2'):rep(runs), lengths) }

  local function fields(first, length)
    local list = {}
    for i = 1, length do list[i] = items[first + 2 * i - 2] end
    return unpack(list)
  end

  local function lacks(key, first, length)
    local found = try('HMGET', key, fields(first, length))
    for i = 1, length do
      if found[i] ~= false then return false end
    end
    return true
  end

  local function set_run(key, first, length)
    if length == 1 then return try('HSETNX', key, items[first], items[first + 1]) == 1 end
    return lacks(key, first, length) and call('HSET', key, unpack(items, first, first + 2 * length - 1))
  end

  -- Names scatter over their buckets, so looking first would double the calls. Taking back is rare.
  local function take_back(count)
    local first = 1
    for run = 1, count do
      call('HDEL', KEYS[before_keys + run], fields(first, lengths[run]))
      first = first + 2 * lengths[run]
    end
  end

  local long = {}
  if long_key then
    if not lacks(long_key, 1, row_count) then return false end
    for i = 2, 2 * row_count, 2 do
      if #items[i] > longest then long[#long + 1], long[#long + 2], items[i] = items[i - 1], items[i], '' end
    end
  end

  local first = 1
  for run = 1, runs do
    if not set_run(KEYS[before_keys + run], first, lengths[run]) then
      take_back(run - 1)
      return false
    end
    first = first + 2 * lengths[run]
  end
  call_with('HSET', long_key, long)
  return true
end
