-- Reads rows, and the epoch that they were read in.
--
-- KEYS    shard, rows
-- ARGV    shard, rows
-- Result  the epoch; each row, or false

refuse_any(rows.damage)
return { shard.epoch, rows.found }
