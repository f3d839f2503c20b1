-- Sets fields of hashes if none of them exists, and says whether it did.
--
-- KEYS  all that remain: the hash of each run of fields
-- ARGV  the length of each run, in two bytes; the fields and values, alternating, as texts

local function fill()
  local lengths, items, try = take_argument(), take_texts(), redis.pcall
  local runs = #lengths / 2
  local before_keys = take_keys(runs) - 1
  lengths = { unpack_bytes('>' .. ('I2'):rep(runs), lengths) }

  local function fields(first, length)
    local list = {}
    for i = 1, length do list[i] = items[first + 2 * i - 2] end
    return unpack(list)
  end

  local function set_run(key, first, length)
    local found = try('HMGET', key, fields(first, length))
    for i = 1, length do
      if found[i] ~= false then return false end
    end
    return call('HSET', key, unpack(items, first, first + 2 * length - 1))
  end

  -- Names scatter over their buckets, so looking first would double the calls. Taking back is rare.
  local function take_back(count)
    local first = 1
    for run = 1, count do
      call('HDEL', KEYS[before_keys + run], fields(first, lengths[run]))
      first = first + 2 * lengths[run]
    end
  end

  local first = 1
  for run = 1, runs do
    local key, length = KEYS[before_keys + run], lengths[run]
    if length == 1 and try('HSETNX', key, items[first], items[first + 1]) ~= 1
      or length > 1 and not set_run(key, first, length) then
      take_back(run - 1)
      return false
    end
    first = first + 2 * length
  end
  return true
end
