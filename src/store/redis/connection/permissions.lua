#!lua flags=no-writes,allow-stale
-- Names the commands that the scripts need and the user may not run. Scripts do not roll back, so a
-- refusal in the middle of one would leave half a login.
--
-- ARGV    a key of the table
-- Result  the commands, or ''

local key, denied = ARGV[1], {}
local needed = {
  { 'DEL', key }, { 'HDEL', key, 0 }, { 'HINCRBY', key, 0, 0 }, { 'HSET', key, 0, 0 },
  { 'LPUSH', key, 0 }, { 'LREM', key, 0, 0 }, { 'LTRIM', key, 0, 0 },
  { 'MSET', key, 0 }, { 'RPUSH', key, 0 }, { 'ZADD', key, 0, 0 }, { 'ZRANGE', key, 0, 0 },
  { 'ZREM', key, 0 }, { 'ZREMRANGEBYRANK', key, 0, 0 }, { 'ZREVRANK', key, 0 }, { 'UNLINK', key },
}
for _, command in ipairs(needed) do
  if not redis.acl_check_cmd(unpack(command)) then denied[#denied + 1] = command[1] end
end
return table.concat(denied, ', ')
