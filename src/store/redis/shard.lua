-- The part of a table that lives in one slot, and the proof that it is the table the client opened.
--
-- KEYS  the shard's state
-- ARGV  the table's instance

local shard = { key = take_key() }
do
  local state = read('HMGET', shard.key,
    'instance', 'epoch', 'sequence', 'first_login', 'settled', 'rebuilt', 'events_in', 'events_since')
  if state[1] ~= take_argument() then refuse('NOTABLE', 'gone') end
  -- The number of times that a name or an external id has been given up in this shard. See claims.rs.
  shard.epoch = state[2] or '0'
  -- The sequence number of the journal's latest entry.
  shard.sequence = tonumber(state[3]) or 0
  shard.first_login = tonumber(state[4])
  -- The time of the latest erasure or the prune cut-off. Either could drop an attempt that is no later.
  shard.settled = tonumber(state[5]) or NEVER
  -- While a packed shard's index is being rebuilt, the buckets below this number are done.
  shard.rebuilt = tonumber(state[6])
  -- Which of the two hashes of event ids takes new ones, and since when. See events.lua.
  shard.events_in, shard.events_since = tonumber(state[7]) or 0, tonumber(state[8])
end
