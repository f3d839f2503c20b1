-- The index that a write keeps up: the one in use, and during a rebuild the next one too.

local index = new_index(index_place)
if shard.rebuilt then
  local used, next_one = index, new_index(index_place + 3)
  index = { agrees = used.agrees }

  -- A rebuild will not come back to the buckets that it has passed, so writes to those go to both.
  function index.move(place, ...)
    used.move(place, ...)
    if tonumber(rows.bucket(place):match('%d+$')) < shard.rebuilt then next_one.move(place, ...) end
  end

  function index.save()
    used.save()
    next_one.save()
  end
end
