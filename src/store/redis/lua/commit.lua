-- Stores changes that the client has worked out, each only if what it was worked out from still holds.
--
-- On one node, name keys and the highest id change in the same step. On Cluster they are in other
-- slots, so the client has claimed them first, and a claim holds only in the epoch that it names.
--
-- KEYS    shard, ledger, index; erasures; on one node the table's meta; then for each change its row
--         keys, on one node the keys of the names taken and freed, and the keys of its extra cells
-- ARGV    shard, ledger, index; 'local' or 'cluster'; the changes, end to end, each as CHANGE, its
--         cells as CELL and its journal entries as ENTRIES
-- Result  for each change, '1' if it was stored and '0' if not

-- id, whether it was assigned, row before, row after, name taken, what its key held or on Cluster the
-- claim's epoch, name freed, erasure, event digests, cells, days. An empty text stands for none.
local CHANGE = '>Bc0BI4c0I4c0I2c0I4c0I2c0I2c0I4c0BI4'
local CELL = '>I2c0'
local ENTRIES = '>I4i6I4c0' -- day, earliest login, entries
local DIGEST_BYTES = 16

local index = layout.open_index()
local erasures_key = take_key()
local is_local, changes = take_argument() == 'local', take_argument()
local meta_key = is_local and take_key()
local highest = is_local and (read('HGET', meta_key, 'highest_id') or '0')
read('HLEN', erasures_key)

local replayed = ledger.replayed()
if replayed then return replayed end

local function may_take(name_key, name, expected)
  if is_local then return (layout.owner(name_key, name) or '') == expected end
  return expected == shard.epoch
end

local verdicts, erasures, new_highest, freed_any = {}, {}, highest, false
local roughly_highest, from = tonumber(highest), 1
while from <= #changes do
  local id, assigned, before, after, taken, expected, freed, erasure, digests, cells, days
  id, assigned, before, after, taken, expected, freed, erasure, digests, cells, days, from =
    unpack_bytes(CHANGE, changes, from)
  local place = take_keys(layout.ROW_KEYS)
  local taken_key = is_local and taken ~= '' and take_key()
  local freed_key = is_local and freed ~= '' and take_key()
  local holds = (before == '' and layout.lacks(place, id) or sound(layout.get(place, id)) == before)
    and (taken == '' or may_take(taken_key, taken, expected))
    and not (is_local and assigned == 1 and not id_above(id, highest))
  verdicts[#verdicts + 1] = holds and '1' or '0'

  for _ = 1, cells do
    local value
    value, from = unpack_bytes(CELL, changes, from)
    local key = take_key()
    if holds then layout.put_cell(key, value) end
  end
  for _ = 1, days do
    local day, earliest, entries
    day, earliest, entries, from = unpack_bytes(ENTRIES, changes, from)
    if holds then ledger.journal(day, entries, earliest) end
  end
  if holds then
    before, after = before ~= '' and before, after ~= '' and after
    layout.put(place, id, before, after)
    index.move(place, id, before, after)
    if taken_key then layout.point(taken_key, taken, id) end
    if freed_key and layout.owner(freed_key, freed) == id then layout.point(freed_key, freed, false) end
    freed_any = freed_any or freed ~= ''
    if is_local and not before and tonumber(id) >= roughly_highest and id_above(id, new_highest) then
      new_highest = id
    end
    for i = 1, #digests, DIGEST_BYTES do ledger.add_event(id .. ':' .. sub(digests, i, i + DIGEST_BYTES - 1)) end
    if erasure ~= '' then erasures[#erasures + 1], erasures[#erasures + 2] = id, erasure end
  end
end

local result = table.concat(verdicts)
layout.save()
index.save()
call_with('HSET', erasures_key, erasures)
if new_highest ~= highest then call('HSET', meta_key, 'highest_id', new_highest) end
if freed_any and not is_local then call('HINCRBY', shard.key, 'epoch', 1) end
ledger.save(result)
return result
