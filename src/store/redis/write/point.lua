-- Sets or removes the pointers of names and external ids, each only if it still holds what the client saw.
--
-- KEYS    shard; the key of each pointer
-- ARGV    shard; for each: the name or external id, the value expected and the one wanted, '' for none
-- Result  for each, 1 if it now holds the value wanted

local result = {}
for name in take_argument do
  local key, expected, wanted = take_key(), take_argument(), take_argument()
  local found = pointers.owner(key, name) or ''
  -- Finding what is wanted means that this request has run before, or another to the same end.
  local holds = found == expected or found == wanted
  if holds and found .. wanted ~= '' then pointers.point(key, name, wanted ~= '' and wanted) end
  result[#result + 1] = holds and 1 or 0
end
pointers.save()
return result
