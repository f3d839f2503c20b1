-- The packed layout: a row is a field of a small hash, and so is a name's pointer.

local layout = { ROW_KEYS = 1 }
do
  -- Three entries each: the key, the field and the value, or false to remove the field.
  local writes = {}

  local function put(key, field, value)
    local n = #writes
    writes[n + 1], writes[n + 2], writes[n + 3] = key, field, value
  end

  -- Gives the row, false if there is none, or nil and what is wrong with it.
  function layout.get(place, id)
    local row, damage = try_read('HGET', KEYS[place], id)
    if row and #row < 12 then return nil, 'the row of user ' .. id .. ' is cut short' end
    return row, damage
  end

  function layout.put(place, id, _, after)
    put(KEYS[place], id, after)
  end

  function layout.owner(key, name)
    return read('HGET', key, name)
  end

  layout.point = put

  -- Removals come last: a key that is emptied cannot be touched again while its slot is moving.
  function layout.save()
    for i = 1, #writes, 3 do
      if writes[i + 2] then call('HSET', writes[i], writes[i + 1], writes[i + 2]) end
    end
    for i = 1, #writes, 3 do
      if not writes[i + 2] then call('HDEL', writes[i], writes[i + 1]) end
    end
  end
end
