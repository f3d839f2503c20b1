-- Writes a table's meta unless there is one.
--
-- KEYS  the meta
-- ARGV  fields and values

local key = take_key()
if read('HLEN', key) > 0 then return 0 end
return call('HSET', key, unpack(ARGV))
