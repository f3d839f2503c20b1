-- Compares users' places in the sorted sets with their rows, at one instant.
--
-- KEYS    shard, index; the row keys of each id
-- ARGV    shard, index; 'mend' or 'look'; the ids
-- Result  the ids whose places were wrong; '' stands for the list of latest users

local index = layout.open_index()
local mend, wrong = take_argument() == 'mend', {}
for id in take_argument do
  local row, damage = layout.get(take_keys(layout.ROW_KEYS), id)
  if not damage and not index.agrees(id, row) then
    wrong[#wrong + 1] = id
    if mend then index.place(id, row) end
  end
end
if index.list_agrees and not index.list_agrees() then
  wrong[#wrong + 1] = ''
  if mend then index.relist() end
end
if mend then index.save() end
return wrong
