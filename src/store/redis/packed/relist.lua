-- Finds long rows that their buckets do not list (see rows.lua), which no scan would come to.
--
-- KEYS    shard; the hash of long rows; the bucket of each id
-- ARGV    shard; 'mend' or 'look'; the ids
-- Result  the ids that were not listed

local long_key, mend, unlisted = take_key(), take_argument() == 'mend', {}
for id in take_argument do
  local bucket = take_key()
  if read('HGET', bucket, id) ~= '' and read('HGET', long_key, id) then
    unlisted[#unlisted + 1] = id
    if mend then call('HSET', bucket, id, '') end
  end
end
return unlisted
