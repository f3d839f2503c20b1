-- Sets or removes name pointers, each only if it still holds what the client saw.
--
-- KEYS    shard; the key of each name
-- ARGV    shard; for each name: the name, the pointer expected and the one wanted, '' for none
-- Result  for each name, 1 if it now holds the pointer wanted

local result = {}
for name in take_argument do
  local key, expected, wanted = take_key(), take_argument(), take_argument()
  local found = names.owner(key, name) or ''
  -- Finding what is wanted means that this request has run before, or another to the same end.
  local holds = found == expected or found == wanted
  if holds and found .. wanted ~= '' then names.point(key, name, wanted ~= '' and wanted) end
  result[#result + 1] = holds and 1 or 0
end
names.save()
return result
