-- Stores users who are new in every way, all of them or none. It is what a load mostly needs of
-- commit.lua, at half the cost: the client has worked out every key and value, and nothing is read back.
--
-- KEYS    shard, ledger, index; on one node the table's meta; what `fill` takes
-- ARGV    shard, ledger, index; 'local' or 'cluster'; on one node the lowest id that was assigned or '',
--         and on Cluster the epoch of the claims; the highest id; the users, end to end, each as USER;
--         what `fill` takes
-- Result  '1' for each user, or ''

local USER = '>Bc0I5i6' -- id, count, last login

local is_local, condition = take_argument() == 'local', take_argument()
local new_highest, users = take_argument(), take_argument()
local meta_key = is_local and take_key()
local highest = is_local and (read('HGET', meta_key, 'highest_id') or '0')

local replayed = ledger.replayed()
if replayed then return replayed end

local holds = condition == shard.epoch
if is_local then holds = condition == '' or id_above(condition, highest) end

local stored = 0
-- A rebuild needs each row's bucket, which commit.lua has.
if holds and not shard.rebuilt and fill() then
  local from, move = 1, index.move
  while from <= #users do
    local id, count, last
    id, count, last, from = unpack_bytes(USER, users, from)
    move(nil, id, nil, nil, count, last)
    stored = stored + 1
  end
  index.save()
  if is_local and id_above(new_highest, highest) then call('HSET', meta_key, 'highest_id', new_highest) end
end
local result = ('1'):rep(stored)
ledger.save(result)
return result
