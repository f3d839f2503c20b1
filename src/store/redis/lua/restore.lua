-- Adds journal entries and event ids that come from another table.
--
-- KEYS  shard, ledger
-- ARGV  shard, ledger; a chunk for the one day, if there is a day; then times and members of event ids

if ledger.replayed() then return 0 end
local chunk = take_argument()
if chunk ~= '' then ledger.journal(1, chunk, NEVER) end
for arrived in take_argument do ledger.add_event(take_argument(), arrived) end
-- An old backup's event ids have expired, but the copy is compared with it before it may differ.
ledger.save('', true)
return 0
