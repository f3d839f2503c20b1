-- Stores changes that the client has worked out, each only if what it was worked out from still holds.
--
-- On one node, the pointers of names and external ids, and the highest id, change in the same step. On
-- Cluster they are in other slots, so the client has claimed them first, and a claim holds only in the
-- epoch that it names.
--
-- KEYS    shard, marker, journal, events, rows, index; erasures; on one node the table's meta; then for
--         each change, on one node the keys of the pointers taken and freed, and the keys of its cells
-- ARGV    shard, marker, journal, events, rows, index; 'local' or 'cluster'; for each id, end to end: a
--         CHANGE, and then as many of TAKEN, FREED, CELL, EVENT and ENTRY as that says
-- Result  for each change, '1' if it was stored and '0' if not

-- Whether the id was assigned, row before, row after without its trail, trail, erasure note; then how
-- many there are of each of the five kinds. An empty text stands for none.
local CHANGE = '>BI4c0I4c0I2c0Bc0BBBI4I4'
local TAKEN = '>I2c0I4c0' -- name or external id; what its pointer held, or on Cluster the claim's epoch
local FREED, CELL, EVENT, ENTRY = '>I2c0', '>I2c0', 'c8', '>' .. ATTEMPT

local erasures_key = take_key()
local is_local, changes = take_argument() == 'local', take_argument()
local meta_key = is_local and take_key()
local highest = is_local and (read('HGET', meta_key, 'highest_id') or '0')
read('HLEN', erasures_key)

local replayed = marker.replayed()
if replayed then return replayed end
refuse_any(rows.damage)

local erasures, new_highest, has_freed_any, from = {}, highest, false, 1

-- The Redis key and the text of each pointer that the change at hand sets.
local taken_keys, taken_texts = {}, {}

-- Reads those, and says whether all are as the client saw them.
local function take_pointers(count)
  local holds = true
  for i = 1, count do
    local expected
    taken_texts[i], expected, from = unpack_bytes(TAKEN, changes, from)
    taken_keys[i] = is_local and take_key()
    holds = holds and expected == (is_local and (pointers.owner(taken_keys[i], taken_texts[i]) or '') or shard.epoch)
  end
  return holds
end

local function free_pointer(key, text, id)
  has_freed_any = true
  if key and pointers.owner(key, text) == id then pointers.point(key, text, false) end
  if rows.forget then rows.forget(text) end
end

-- Reads one change to its end, and stages it if it holds. Says whether it does.
local function stage(place, id)
  local assigned, before, after, trail, erasure, taken, freed, cells, event_count, attempts, value
  assigned, before, after, trail, erasure, taken, freed, cells, event_count, attempts, from =
    unpack_bytes(CHANGE, changes, from)
  local holds = take_pointers(taken) and (rows.found[place] or '') == before
    and not (is_local and assigned == 1 and not id_above(id, highest))

  for _ = 1, freed do
    local key = is_local and take_key()
    value, from = unpack_bytes(FREED, changes, from)
    if holds then free_pointer(key, value, id) end
  end
  for _ = 1, cells do
    local key = take_key()
    value, from = unpack_bytes(CELL, changes, from)
    if holds then rows.put_cell(key, value) end
  end
  for _ = 1, event_count do
    value, from = unpack_bytes(EVENT, changes, from)
    if holds then events.add(id .. ':' .. value) end
  end
  for _ = 1, attempts do
    local at, failed, day, text
    at, failed, day, text, value, from = unpack_bytes(ENTRY, changes, from)
    if holds then trail = journal.extend(trail, id, failed, journal.add(id, at, failed, day, text, value)) end
  end
  if not holds then return false end

  before, after = before ~= '' and before, after ~= '' and after .. trail
  local old_count, old_last = cells_of(before)
  rows.put(place, after, trail ~= '')
  index.move(place, id, old_count, old_last, cells_of(after))
  for i = 1, is_local and taken or 0 do
    pointers.point(taken_keys[i], taken_texts[i], id)
    if rows.remember and trail ~= '' then rows.remember(taken_texts[i], id) end
  end
  if is_local and not before and id_above(id, new_highest) then new_highest = id end
  if erasure ~= '' then
    journal.forget(id)
    erasures[#erasures + 1], erasures[#erasures + 2] = id, erasure .. pack('>I6', shard.sequence)
  end
  return true
end

local verdicts = {}
for place, id in ipairs(rows.ids) do verdicts[place] = stage(place, id) and '1' or '0' end

local result = table.concat(verdicts)
rows.save()
pointers.save()
index.save()
journal.save()
events.save()
call_with('HSET', erasures_key, erasures)
if new_highest ~= highest then call('HSET', meta_key, 'highest_id', new_highest) end
if has_freed_any and not is_local then call('HINCRBY', shard.key, 'epoch', 1) end
marker.save(result)
return result
