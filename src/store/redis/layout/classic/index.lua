-- The classic layout's index: two sorted sets and the reference design's list.
--
-- KEYS  every user by last login (-1 for never), those with a count by count, the list of the latest

local index = {}
do
  local LIST_LENGTH = 100

  local recent_key, top_key, list_key = take_key(), take_key(), take_key()
  read('ZCARD', recent_key)
  read('ZCARD', top_key)
  read('LLEN', list_key)
  local recent, top, not_recent, not_top, relist = {}, {}, {}, {}, false

  local function score(scored, unscored, id, value)
    if value then
      local n = #scored
      scored[n + 1], scored[n + 2] = value, id
    else
      unscored[#unscored + 1] = id
    end
  end

  -- A user who did not exist, or no longer does, has nil for both cells.
  function index.move(_, id, old_count, old_last, count, last)
    if last ~= old_last then score(recent, not_recent, id, last) end
    if (count or 0) ~= (old_count or 0) then score(top, not_top, id, count ~= 0 and count) end
  end

  function index.place(id, count, last)
    score(recent, not_recent, id, last)
    score(top, not_top, id, count ~= 0 and count)
    relist = true
  end

  function index.agrees(id, count, last)
    if count == 0 then count = nil end
    return tonumber(call('ZSCORE', recent_key, id)) == last and tonumber(call('ZSCORE', top_key, id)) == count
  end

  local function latest()
    return call('ZRANGE', recent_key, '+inf', 0, 'BYSCORE', 'REV', 'LIMIT', 0, LIST_LENGTH)
  end

  function index.list_agrees()
    return table.concat(call('LRANGE', list_key, 0, LIST_LENGTH), ' ') == table.concat(latest(), ' ')
  end

  function index.relist()
    relist = true
  end

  local function save_list()
    local lone = not relist and #not_recent == 0 and #recent == 2 and recent[1] ~= NEVER and recent[2]
    if lone and call('ZREVRANK', recent_key, lone) == 0 then
      call('LREM', list_key, 0, lone)
      call('LPUSH', list_key, lone)
      call('LTRIM', list_key, 0, LIST_LENGTH - 1)
    else
      call('DEL', list_key)
      call_with('RPUSH', list_key, latest())
    end
  end

  function index.save()
    call_with('ZADD', recent_key, recent)
    call_with('ZADD', top_key, top)
    call_with('ZREM', recent_key, not_recent)
    call_with('ZREM', top_key, not_top)
    if relist or #recent + #not_recent > 0 then save_list() end
  end
end
