-- Reads rows, with the shard's epoch and the journal's sequence number at that instant.
--
-- KEYS    shard, rows
-- ARGV    shard, rows
-- Result  the epoch; the sequence number; each row, or false

refuse_any(rows.damage)
return { shard.epoch, shard.sequence, rows.found }
