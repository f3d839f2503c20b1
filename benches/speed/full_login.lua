-- The baseline for a full login: the six commands, once for each event id, and the attempt kept.
--
-- KEYS  the name's key, the list, the sorted set
-- ARGV  the time, the event id, the attempt as text

local id = redis.call('GET', KEYS[1])
if not redis.call('SET', 'login:' .. id .. ':event:' .. ARGV[2], 1, 'NX', 'EX', 86400) then return 0 end
local count = redis.call('INCR', 'login:' .. id .. ':login_times')
redis.call('SET', 'login:' .. id .. ':last_login_time', ARGV[1])
redis.call('RPUSH', 'login:' .. id .. ':attempts', ARGV[3])
redis.call('LPUSH', KEYS[2], id)
redis.call('LTRIM', KEYS[2], 0, 99)
redis.call('ZINCRBY', KEYS[3], 1, id)
return count
