-- Removes the note of a finished erasure, unless a later erasure of the same id has replaced it.
--
-- KEYS  shard; erasures
-- ARGV  shard; the id; the note

local key, id = take_key(), take_argument()
return read('HGET', key, id) == take_argument() and call('HDEL', key, id) or 0
