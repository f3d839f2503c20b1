-- Replaces the start of some chunks, and keeps what has been appended to them since they were read.
--
-- KEYS    shard; a day's hash
-- ARGV    shard; for each chunk: its number, the stamps and details that were read, and the stamps and
--         details to put in their place
-- Result  1, or 0 if a chunk no longer starts as it did

local key = take_key()
for number in take_argument do
  local old_stamps, old_details = take_argument(), take_argument()
  local stamps, details = unpack(read('HMGET', key, number, 'd' .. number))
  if not stamps or sub(stamps, 1, #old_stamps) ~= old_stamps or sub(details, 1, #old_details) ~= old_details then
    return 0
  end
  stamps = take_argument() .. sub(stamps, #old_stamps + 1)
  details = take_argument() .. sub(details, #old_details + 1)
  call('HSET', key, number, stamps, 'd' .. number, details)
end
return 1
