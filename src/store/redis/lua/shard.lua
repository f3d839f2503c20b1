-- The part of a table that lives in one slot, and the proof that it is the table the client opened.
--
-- KEYS  the shard's state
-- ARGV  the table's instance

local shard = { key = take_key() }
do
  local state = read('HMGET', shard.key, 'instance', 'epoch', 'first_login', 'rebuilt')
  if state[1] ~= take_argument() then refuse('NOTABLE', 'gone') end
  -- The number of times that a name has been given up in this shard. See claims.rs.
  shard.epoch = state[2] or '0'
  shard.first_login = tonumber(state[3])
  -- While a packed shard's index is being rebuilt, the buckets below this number are done.
  shard.rebuilt = tonumber(state[4])
end
