-- The packed layout's active rows, found by name or by external id. It stands in for rows.lua when a
-- login comes without an id, and needs no key that depends on the user.
--
-- The active pointers are only a copy of some of those in the buckets. One that is missing or out of
-- date costs a round trip, and never a wrong count, since record.lua compares the row with the login.
--
-- KEYS  the hashes of active rows and of active pointers
-- ARGV  the names or the external ids, as texts

-- By a user's place among those: `ids` is their id, or ''; `found` is their row, or false.
local rows = {}
do
  local active_key = take_key()
  local ids = read_fields(take_key(), take_texts())
  for place = 1, #ids do
    -- A rebuild of the index needs the bucket of each row, which only rows.lua has.
    if not ids[place] or shard.rebuilt then ids[place] = '' end
  end
  rows.ids, rows.found = ids, read_fields(active_key, ids)

  local active, count = {}, 0

  function rows.put(place, row)
    active[count + 1], active[count + 2], count = ids[place], row, count + 2
  end

  function rows.save()
    call_with('HSET', active_key, active)
  end
end
