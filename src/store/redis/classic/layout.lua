-- The classic layout: a row is its three cells and its extras, each in a string key.

local layout = { ROW_KEYS = 4 } -- name, login_times, last_login_time, extras
do
  local DAY_MS, LIST_LENGTH = 86400000, 100
  local floor = math.floor

  -- Years that start in March put the leap day last, which makes both conversions plain arithmetic.
  local MARCH_0000_TO_1970 = 719468

  local function days_before_year(year)
    return year * 365 + (year - year % 4) / 4 - (year - year % 100) / 100 + (year - year % 400) / 400
  end

  local WHOLE_SECONDS = '^%d%d%d%d%-[01]%d%-[0-3]%d [0-2]%d:[0-5]%d:[0-5]%d'
  local ZERO = ('0'):byte()

  -- By bytes, since each capture of a pattern would be a new string.
  local function parse_time(text)
    if not text:find(WHOLE_SECONDS) or #text ~= 19 and not text:find('^%.%d%d%d$', 20) then return nil end
    local y1, y2, y3, y4, _, m1, m2, _, d1, d2, _, h1, h2, _, i1, i2, _, s1, s2, _, f1, f2, f3 = text:byte(1, 23)
    local year, month = y1 * 1000 + y2 * 100 + y3 * 10 + y4 - 1111 * ZERO, m1 * 10 + m2 - 11 * ZERO - 3
    if month < 0 then year, month = year - 1, month + 12 end
    local days = days_before_year(year) + floor((153 * month + 2) / 5) + d1 * 10 + d2 - 11 * ZERO - 1
    local seconds = (h1 * 10 + h2) * 3600 + (i1 * 10 + i2) * 60 + s1 * 10 + s2 - 3661 * 11 * ZERO
    local millis = f1 and f1 * 100 + f2 * 10 + f3 - 111 * ZERO or 0
    return days >= MARCH_0000_TO_1970 and (days - MARCH_0000_TO_1970) * DAY_MS + seconds * 1000 + millis or nil
  end

  -- The logins of a batch share a few milliseconds between them.
  local formatted = {}

  local function format_time(time)
    if formatted[time] then return formatted[time] end
    local days, millis = floor(time / DAY_MS) + MARCH_0000_TO_1970, time % DAY_MS
    local year = floor(days / 365.2425) + 1
    while days_before_year(year) > days do year = year - 1 end
    days = days - days_before_year(year)
    local month = floor((5 * days + 2) / 153)
    local text = string.format('%04d-%02d-%02d %02d:%02d:%02d', year + floor(month / 10), (month + 2) % 12 + 1,
      days - floor((153 * month + 2) / 5) + 1, millis / 3600000, millis / 60000 % 60, millis / 1000 % 60)
    formatted[time] = millis % 1000 == 0 and text or string.format('%s.%03d', text, millis % 1000)
    return formatted[time]
  end

  -- MGET gives nil for a key of another type too.
  local function mistyped(place, cells, present)
    if call('EXISTS', KEYS[place], KEYS[place + 1], KEYS[place + 2], KEYS[place + 3]) == present then return nil end
    for i = 0, 3 do
      if not cells[i + 1] and call('EXISTS', KEYS[place + i]) == 1 then return wrong_type(KEYS[place + i]) end
    end
  end

  -- Gives the row, false if there is none, or nil and what is wrong with it.
  function layout.get(place)
    local cells = call('MGET', KEYS[place], KEYS[place + 1], KEYS[place + 2], KEYS[place + 3])
    local name, count, last, extras = cells[1], cells[2], cells[3], cells[4]
    local present = (name and 1 or 0) + (count and 1 or 0) + (last and 1 or 0) + (extras and 1 or 0)
    local damage = present < 4 and mistyped(place, cells, present)
    if damage then return nil, damage end
    if present == 0 then return false end
    count = count and #count <= 13 and not count:find('%D') and tonumber(count)
    if last then last = parse_time(last) else last = NEVER end
    local unreadable = not (name and #name < 256) and 0 or not (count and count < 2 ^ 40) and 1 or not last and 2
    if unreadable then return nil, 'the key ' .. KEYS[place + unreadable] .. ' is missing or unreadable' end
    return pack('>I5i6Bc0', count, last, #name, name) .. (extras or '')
  end

  function layout.lacks(place)
    return call('EXISTS', KEYS[place], KEYS[place + 1], KEYS[place + 2], KEYS[place + 3]) == 0
  end

  local sets, removals = {}, {}

  local function put(key, value)
    if value then
      local n = #sets
      sets[n + 1], sets[n + 2] = key, value
    else
      removals[#removals + 1] = key
    end
  end

  function layout.put(place, _, before, after)
    if not after then
      for i = 0, 3 do put(KEYS[place + i], false) end
      return
    end
    local count, last, name, extras_from = unpack_bytes('>I5i6Bc0', after)
    local old_count, old_last, old_name = nil, NEVER, nil
    if before then old_count, old_last, old_name = unpack_bytes('>I5i6Bc0', before) end
    if name ~= old_name then put(KEYS[place], name) end
    if count ~= old_count then put(KEYS[place + 1], count) end
    if last ~= old_last then put(KEYS[place + 2], last ~= NEVER and format_time(last)) end
    if before or extras_from <= #after then put(KEYS[place + 3], extras_from <= #after and sub(after, extras_from)) end
  end

  function layout.put_cell(key, value)
    read('STRLEN', key)
    put(key, value ~= '' and value)
  end

  function layout.owner(key)
    return read('GET', key)
  end

  function layout.point(key, _, pointer)
    put(key, pointer)
  end

  function layout.save()
    for first = 1, #sets, 2000 do call('MSET', unpack(sets, first, math.min(first + 1999, #sets))) end
    for _, key in ipairs(removals) do call('DEL', key) end
  end

  -- KEYS  every user by last login (-1 for never), those with a count by count, the list of the latest
  function layout.open_index()
    local recent_key, top_key, list_key = take_key(), take_key(), take_key()
    read('ZCARD', recent_key)
    read('ZCARD', top_key)
    read('LLEN', list_key)
    local index, recent, top, not_recent, not_top, relist = {}, {}, {}, {}, {}, false

    local function score(scored, unscored, id, value)
      if value then
        local n = #scored
        scored[n + 1], scored[n + 2] = value, id
      else
        unscored[#unscored + 1] = id
      end
    end

    function index.move(_, id, before, after)
      local old_count, old_last = cells_of(before)
      local count, last = cells_of(after)
      if last ~= old_last then score(recent, not_recent, id, last) end
      if (count or 0) ~= (old_count or 0) then score(top, not_top, id, count ~= 0 and count) end
    end

    function index.place(id, row)
      local count, last = cells_of(row)
      score(recent, not_recent, id, last)
      score(top, not_top, id, count ~= 0 and count)
      relist = true
    end

    function index.agrees(id, row)
      local count, last = cells_of(row)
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

    return index
  end
end
