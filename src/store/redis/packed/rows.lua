-- The packed layout's rows: fields of small hashes, the buckets.
--
-- One long value would cost a whole bucket its compact form. So on one node, a row that has grown long
-- moves to the hash of long rows, and leaves '' in its bucket. These are the users who log in, and a
-- batch reads and writes them all with one command each way.
--
-- KEYS  the hash of long rows, if there is one; the bucket of each id
-- ARGV  the length of the longest row that stays in its bucket, or '' if all do; the ids, as texts

local longest = tonumber(take_argument())

-- By seat, a user's place among the ids: `found` is their row, or false; `damage` says why there is none.
local rows = { ids = take_texts(), damage = {} }
do
  local ids, long_key = rows.ids, longest and take_key()
  local before_keys = take_keys(#ids) - 1
  local found = long_key and read_fields(long_key, ids) or {}
  local in_bucket = {}
  rows.found = found

  for seat = 1, #ids do
    local row = found[seat]
    if not row then
      row = redis.pcall('HGET', KEYS[before_keys + seat], ids[seat])
      if type(row) == 'table' then
        if sub(row.err, 1, 9) ~= 'WRONGTYPE' then error(row) end
        row, rows.damage[seat] = false, wrong_type(KEYS[before_keys + seat])
      end
      row = row ~= '' and row
      found[seat], in_bucket[seat] = row, true
    end
    if row and #row < 12 then
      found[seat], rows.damage[seat] = false, 'the row of user ' .. ids[seat] .. ' is cut short'
    end
  end

  function rows.bucket(seat)
    return KEYS[before_keys + seat]
  end

  local long, long_count, no_longer_long, sets, removals = {}, 0, {}, {}, {}

  function rows.put(seat, row)
    local id = ids[seat]
    if long_key and row and #row > longest then
      long[long_count + 1], long[long_count + 2], long_count = id, row, long_count + 2
      if not in_bucket[seat] then return end
      row = ''
    elseif not in_bucket[seat] then
      read('HLEN', rows.bucket(seat))
      no_longer_long[#no_longer_long + 1] = id
    end
    if row then sets[seat] = row else removals[seat] = true end
  end

  -- Removals come last: a key that is emptied cannot be touched again while its slot is moving.
  function rows.save()
    call_with('HSET', long_key, long)
    for seat, row in pairs(sets) do call('HSET', KEYS[before_keys + seat], ids[seat], row) end
    for seat in pairs(removals) do call('HDEL', KEYS[before_keys + seat], ids[seat]) end
    call_with('HDEL', long_key, no_longer_long)
  end
end
