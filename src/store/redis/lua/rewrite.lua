-- Replaces the start of journal chunks, and keeps what has been appended to them since they were read.
--
-- KEYS    shard; a day's journal list
-- ARGV    shard; for each chunk: its index, the bytes that were read, the bytes to put in their place
-- Result  1, or 0 if a chunk no longer starts as it did

local key = take_key()
for place in take_argument do
  local old, new = take_argument(), take_argument()
  local chunk = read('LINDEX', key, place)
  if not chunk or sub(chunk, 1, #old) ~= old then return 0 end
  call('LSET', key, place, new .. sub(chunk, #old + 1))
end
return 1
