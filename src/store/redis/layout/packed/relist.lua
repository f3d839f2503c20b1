-- Finds active rows that their buckets do not list (see rows.lua), which no scan would come to.
--
-- KEYS    shard; the hash of active rows; the bucket of each id
-- ARGV    shard; the ids; 'mend' or 'look'
-- Result  the ids that were not listed

local active_key, unlisted, buckets = take_key(), {}, {}
for bucket in take_key do
  local id = take_argument()
  if read('HGET', bucket, id) ~= '' and read('HGET', active_key, id) then
    unlisted[#unlisted + 1], buckets[id] = id, bucket
  end
end
local mend = take_argument() == 'mend'
for _, id in ipairs(mend and unlisted or {}) do call('HSET', buckets[id], id, '') end
return unlisted
