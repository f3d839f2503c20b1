-- The baseline of one script a login: the six commands, made atomic.
--
-- KEYS  the name's key, the list, the sorted set
-- ARGV  the time

local id = redis.call('GET', KEYS[1])
local count = redis.call('INCR', 'login:' .. id .. ':login_times')
redis.call('SET', 'login:' .. id .. ':last_login_time', ARGV[1])
redis.call('LPUSH', KEYS[2], id)
redis.call('LTRIM', KEYS[2], 0, 99)
redis.call('ZINCRBY', KEYS[3], 1, id)
return count
