-- Changes nothing. Since it is flagged as a write, Redis refuses it whenever it would refuse a login.
--
-- KEYS  shard
-- ARGV  shard

return 1
