-- Reads what name keys point to.
--
-- KEYS    shard; the key of each name
-- ARGV    shard; the names
-- Result  each pointer, or false

local result = {}
for name in take_argument do result[#result + 1] = names.owner(take_key(), name) end
return result
