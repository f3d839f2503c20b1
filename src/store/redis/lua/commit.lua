-- Stores changes that the client has worked out, each only if what it was worked out from still holds.
--
-- On one node, name keys and the highest id change in the same step. On Cluster they are in other
-- slots, so the client has claimed them first, and a claim holds only in the epoch that it names.
--
-- KEYS    shard, ledger, rows, index; erasures; on one node the table's meta; then for each change, on
--         one node the keys of the names taken and freed, and the keys of its extra cells
-- ARGV    shard, ledger, rows, index; 'local' or 'cluster'; a change for each id, end to end, each as
--         CHANGE, its cells as CELL and its journal entries as ENTRIES
-- Result  for each change, '1' if it was stored and '0' if not

-- Whether the id was assigned, row before, row after, name taken, what its key held or on Cluster the
-- claim's epoch, name freed, erasure, event digests, cells, days. An empty text stands for none.
local CHANGE = '>BI4c0I4c0I2c0I4c0I2c0I2c0I4c0BI4'
local CELL = '>I2c0'
local ENTRIES = '>I4i6I4c0' -- day, earliest login, entries
local DIGEST_BYTES = 16

local erasures_key = take_key()
local is_local, changes = take_argument() == 'local', take_argument()
local meta_key = is_local and take_key()
local highest = is_local and (read('HGET', meta_key, 'highest_id') or '0')
read('HLEN', erasures_key)

local replayed = ledger.replayed()
if replayed then return replayed end
refuse_any(rows.damage)

local function may_take(name_key, name, expected)
  if is_local then return (names.owner(name_key, name) or '') == expected end
  return expected == shard.epoch
end

local verdicts, erasures, new_highest, freed_any = {}, {}, highest, false
local roughly_highest, from = tonumber(highest), 1
for seat, id in ipairs(rows.ids) do
  local assigned, before, after, taken, expected, freed, erasure, digests, cells, days
  assigned, before, after, taken, expected, freed, erasure, digests, cells, days, from =
    unpack_bytes(CHANGE, changes, from)
  local taken_key = is_local and taken ~= '' and take_key()
  local freed_key = is_local and freed ~= '' and take_key()
  local holds = (rows.found[seat] or '') == before
    and (taken == '' or may_take(taken_key, taken, expected))
    and not (is_local and assigned == 1 and not id_above(id, highest))
  verdicts[#verdicts + 1] = holds and '1' or '0'

  for _ = 1, cells do
    local value
    value, from = unpack_bytes(CELL, changes, from)
    local key = take_key()
    if holds then rows.put_cell(key, value) end
  end
  for _ = 1, days do
    local day, earliest, entries
    day, earliest, entries, from = unpack_bytes(ENTRIES, changes, from)
    if holds then ledger.journal(day, entries, earliest) end
  end
  if holds then
    before, after = before ~= '' and before, after ~= '' and after
    local old_count, old_last = cells_of(before)
    rows.put(seat, after)
    index.move(seat, id, old_count, old_last, cells_of(after))
    if taken_key then names.point(taken_key, taken, id) end
    if freed_key and names.owner(freed_key, freed) == id then names.point(freed_key, freed, false) end
    freed_any = freed_any or freed ~= ''
    if is_local and not before and tonumber(id) >= roughly_highest and id_above(id, new_highest) then
      new_highest = id
    end
    for i = 1, #digests, DIGEST_BYTES do ledger.add_event(id .. ':' .. sub(digests, i, i + DIGEST_BYTES - 1)) end
    if erasure ~= '' then erasures[#erasures + 1], erasures[#erasures + 2] = id, erasure end
  end
end

local result = table.concat(verdicts)
rows.save()
names.save()
index.save()
call_with('HSET', erasures_key, erasures)
if new_highest ~= highest then call('HSET', meta_key, 'highest_id', new_highest) end
if freed_any and not is_local then call('HINCRBY', shard.key, 'epoch', 1) end
ledger.save(result)
return result
