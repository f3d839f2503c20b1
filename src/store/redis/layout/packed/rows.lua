-- The packed layout's rows, found by id: fields of small hashes, the buckets.
--
-- One long value would cost a whole bucket its compact form. So on one node, a row that is long or has
-- a trail moves to the hash of active rows for good, and leaves '' in its bucket. See also active.lua.
--
-- KEYS  on one node, the hashes of active rows and of active pointers; the bucket of each id
-- ARGV  the length of the longest row that stays in its bucket, or '' if all do; the ids, as texts

local longest = tonumber(take_argument())

-- By a user's place among the ids: `found` is their row, or false; `damage` says why there is none.
local rows = { ids = take_texts(), damage = {} }
do
  local ids, active_key, pointers_key = rows.ids, longest and take_key(), longest and take_key()
  local before_keys = take_keys(#ids) - 1
  local found = active_key and read_fields(active_key, ids) or {}
  local in_bucket = {}
  rows.found = found

  for place = 1, #ids do
    local row = found[place]
    if not row then
      row = redis.pcall('HGET', KEYS[before_keys + place], ids[place])
      if type(row) == 'table' then
        if sub(row.err, 1, 9) ~= 'WRONGTYPE' then error(row) end
        row, rows.damage[place] = false, wrong_type(KEYS[before_keys + place])
      end
      row = row ~= '' and row
      found[place], in_bucket[place] = row, true
    end
    if row and #row < 12 then
      found[place], rows.damage[place] = false, 'the row of user ' .. ids[place] .. ' is cut short'
    end
  end

  function rows.bucket(place)
    return KEYS[before_keys + place]
  end

  local active, count, no_longer_active, sets, removals, remembered, forgotten = {}, 0, {}, {}, {}, {}, {}

  function rows.put(place, row, has_trail)
    if active_key and row and (has_trail or #row > longest or not in_bucket[place]) then
      active[count + 1], active[count + 2], count = ids[place], row, count + 2
      if not in_bucket[place] then return end
      row = ''
    elseif not in_bucket[place] then
      read('HLEN', rows.bucket(place))
      no_longer_active[#no_longer_active + 1] = ids[place]
    end
    if row then sets[place] = row else removals[place] = true end
  end

  if pointers_key then
    read('HLEN', pointers_key)

    -- Lets active.lua find the user by this name or external id.
    function rows.remember(text, id)
      if text ~= '' then remembered[#remembered + 1], remembered[#remembered + 2] = text, id end
    end

    function rows.forget(text)
      forgotten[#forgotten + 1] = text
    end
  end

  -- Removals come last: a key that is emptied cannot be touched again while its slot is moving.
  function rows.save()
    call_with('HSET', active_key, active)
    call_with('HSET', pointers_key, remembered)
    for place, row in pairs(sets) do call('HSET', KEYS[before_keys + place], ids[place], row) end
    for place in pairs(removals) do call('HDEL', KEYS[before_keys + place], ids[place]) end
    call_with('HDEL', active_key, no_longer_active)
    call_with('HDEL', pointers_key, forgotten)
  end
end
