-- Reads rows, and the epoch that they were read in.
--
-- KEYS    shard; the row keys of each id
-- ARGV    shard; the ids
-- Result  the epoch; then each row, or false

local result = { shard.epoch }
for id in take_argument do
  result[#result + 1] = sound(layout.get(take_keys(layout.ROW_KEYS), id)) or false
end
return result
