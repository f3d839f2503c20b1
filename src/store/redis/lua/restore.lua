-- Adds journal entries and event ids that come from another table.
--
-- KEYS  shard, ledger
-- ARGV  shard, ledger; a chunk for the one day, if there is a day; then times and members of event ids

if ledger.replayed() then return 0 end
local chunk = take_argument()
if chunk ~= '' then ledger.journal(1, chunk, NEVER) end
for arrived in take_argument do ledger.add_event(take_argument(), arrived) end
ledger.save('')
return 0
