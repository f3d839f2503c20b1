-- Finds long rows that their buckets do not list (see rows.lua), which no scan would come to.
--
-- KEYS    shard; the hash of long rows; the bucket of each id
-- ARGV    shard; 'mend' or 'look'; the ids
-- Result  the ids that were not listed

local long_key, mend, unlisted, buckets = take_key(), take_argument() == 'mend', {}, {}
for id in take_argument do
  local bucket = take_key()
  if read('HGET', bucket, id) ~= '' and read('HGET', long_key, id) then
    unlisted[#unlisted + 1], buckets[id] = id, bucket
  end
end
for _, id in ipairs(mend and unlisted or {}) do call('HSET', buckets[id], id, '') end
return unlisted
