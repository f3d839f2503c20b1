-- Drops a day from a shard's journal.
--
-- KEYS  shard; the days; the day's hash
-- ARGV  shard; the day

call('ZREM', take_key(), take_argument())
return call('UNLINK', take_key())
