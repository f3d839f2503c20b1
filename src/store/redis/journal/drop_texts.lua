-- Removes shared texts that no attempt of a day used when the client read it, unless one does by now.
--
-- KEYS  shard; a day's hash
-- ARGV  shard; the chunk that was open then; the digests of the texts

local key, latest, unused = take_key(), {}, {}
for number = tonumber(take_argument()), tonumber(read('HGET', key, 'open')) or -1 do
  latest[#latest + 1] = call('HGET', key, 'd' .. number) or ''
end
latest = table.concat(latest)
for digest in take_argument do
  if not latest:find(digest, 1, true) then unused[#unused + 1] = 't' .. digest end
end
return call_with('HDEL', key, unused)
