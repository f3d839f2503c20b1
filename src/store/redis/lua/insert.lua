-- Stores users who are new in every way, all of them or none. It is what a load mostly needs of
-- commit.lua, at half the cost: the client has worked out every key and value, and nothing is read back.
--
-- KEYS    shard, ledger, index; on one node the table's meta; what `fill` takes
-- ARGV    shard, ledger, index; 'local' or 'cluster'; on one node what the highest id must be, or '', and
--         on Cluster the epoch of the claims; the highest of these ids; the users, end to end, each as
--         USER; what `fill` takes
-- Result  '1' for each user, or ''

local USER = '>Bc0I5i6' -- id, count, last login

local is_local, expected = take_argument() == 'local', take_argument()
local new_highest, users = take_argument(), take_argument()
local meta_key = is_local and take_key()
local highest = is_local and (read('HGET', meta_key, 'highest_id') or '0')

local replayed = ledger.replayed()
if replayed then return replayed end

local function insert()
  local count, from, move = 0, 1, index.move
  while from <= #users do
    local id, logins, last
    id, logins, last, from = unpack_bytes(USER, users, from)
    move(nil, id, nil, nil, logins, last)
    count = count + 1
  end
  if not fill() then return '' end
  index.save()
  if is_local and id_above(new_highest, highest) then call('HSET', meta_key, 'highest_id', new_highest) end
  return ('1'):rep(count)
end

-- A rebuild needs each row's bucket, which commit.lua has.
local holds = not shard.rebuilt and (expected == '' or expected == (highest or shard.epoch))
local result = holds and insert() or ''
ledger.save(result)
return result
