-- The packed layout: a row is a field of a small hash, and so is a name's pointer.

local layout = { ROW_KEYS = 1 }
do
  -- `runs` are a key and its fields and values; `removals` are keys and fields, alternating.
  local runs, removals = {}, {}

  -- Gives a function that stages a write. Writes to one key in a row, as a load by id makes, share a command.
  local function stage()
    local run = {}
    return function(key, field, value)
      if not value then
        removals[#removals + 1], removals[#removals + 2] = key, field
      elseif run[1] == key then
        run[#run + 1], run[#run + 2] = field, value
      else
        run = { key, field, value }
        runs[#runs + 1] = run
      end
    end
  end

  local put = stage()

  -- Gives the row, false if there is none, or nil and what is wrong with it.
  function layout.get(place, id)
    local row = redis.pcall('HGET', KEYS[place], id)
    if type(row) == 'table' then return try_read('HGET', KEYS[place], id) end
    if row and #row < 12 then return nil, 'the row of user ' .. id .. ' is cut short' end
    return row
  end

  function layout.lacks(place, id)
    return not sound(layout.get(place, id))
  end

  function layout.put(place, id, _, after)
    put(KEYS[place], id, after)
  end

  function layout.owner(key, name)
    return read('HGET', key, name)
  end

  layout.point = stage()

  -- Removals come last: a key that is emptied cannot be touched again while its slot is moving.
  function layout.save()
    for i = 1, #runs do call('HSET', unpack(runs[i])) end
    for i = 1, #removals, 2 do call('HDEL', removals[i], removals[i + 1]) end
  end
end
