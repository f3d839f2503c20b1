-- Rewrites users' keys into the form that loginbook writes, each user only if theirs still hold what
-- the client read. A user enters the sorted set of last logins in the same step: during adoption,
-- that is how a time which has been moved to UTC is told from one that has not.
--
-- KEYS    shard; the sorted set of last logins; each user's keys
-- ARGV    shard; for each user: id, last login, number of keys, and for each key the value read and
--         the value wanted, each '' for none and else '=' and the value
-- Result  for each user, 1 if they were rewritten

local recent_key, result = take_key(), {}
read('ZCARD', recent_key)

for id in take_argument do
  local last, count = take_argument(), tonumber(take_argument())
  local place, wanted, holds = take_keys(count), {}, true
  for i, found in ipairs(call('MGET', unpack(KEYS, place, place + count - 1))) do
    holds = (found and '=' .. found or '') == take_argument() and holds
    wanted[i] = take_argument()
  end
  if holds then
    for i, value in ipairs(wanted) do
      local key = KEYS[place + i - 1]
      if value ~= '' then call('MSET', key, sub(value, 2)) elseif call('MGET', key)[1] then call('DEL', key) end
    end
    call('ZADD', recent_key, last, id)
  end
  result[#result + 1] = holds and 1 or 0
end
return result
