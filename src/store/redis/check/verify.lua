-- Compares users' places in the sorted sets with their rows, at one instant.
--
-- KEYS    shard, rows, index
-- ARGV    shard, rows, index; 'mend' or 'look'
-- Result  the ids whose places were wrong; '' stands for the list of latest users

local mend, wrong = take_argument() == 'mend', {}
for place, id in ipairs(rows.ids) do
  local count, last = cells_of(rows.found[place])
  if not rows.damage[place] and not index.agrees(id, count, last) then
    wrong[#wrong + 1] = id
    if mend then index.place(id, count, last) end
  end
end
if index.list_agrees and not index.list_agrees() then
  wrong[#wrong + 1] = ''
  if mend then index.relist() end
end
if mend then index.save() end
return wrong
