-- The classic layout's rows: three cells and the extras, each in a string key.
--
-- KEYS  for each id: name, login_times, last_login_time, extras
-- ARGV  the ids, as texts

-- By a user's place among the ids: `found` is their row, or false; `damage` says why there is none.
local rows = { ids = take_texts(), found = {}, damage = {} }
do
  local DAY_MS, floor = 86400000, math.floor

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

  local ids, found, damage = rows.ids, rows.found, rows.damage
  local before_keys = take_keys(4 * #ids) - 1
  local values = #ids > 0 and call('MGET', unpack(KEYS, before_keys + 1, before_keys + 4 * #ids)) or {}

  local function key_of(place, cell)
    return KEYS[before_keys + 4 * place - 4 + cell]
  end

  for place = 1, #ids do
    local name, count, last, extras = unpack(values, 4 * place - 3, 4 * place)
    found[place] = false
    if name or count or last or extras then
      count = count and #count <= 13 and not count:find('%D') and tonumber(count)
      if last then last = parse_time(last) else last = NEVER end
      local unreadable = not (name and #name < 256) and 1 or not (count and count < 2 ^ 40) and 2 or not last and 3
      if unreadable then
        damage[place] = 'the key ' .. key_of(place, unreadable) .. ' is missing or unreadable'
      else
        found[place] = pack('>I5i6Bc0c0', count, last, #name, name, extras or '')
      end
    end
  end

  -- MGET gives nil for a key of another type too.
  local absent = {}
  for i = 1, #values do
    if not values[i] then absent[#absent + 1] = KEYS[before_keys + i] end
  end
  if #absent > 0 and call('EXISTS', unpack(absent)) > 0 then
    for i = 1, #values do
      local place, key = math.ceil(i / 4), KEYS[before_keys + i]
      if not values[i] and call('EXISTS', key) == 1 then found[place], damage[place] = false, wrong_type(key) end
    end
  end

  local sets, set, removals = {}, 0, {}

  local function put(key, value)
    if value then
      sets[set + 1], sets[set + 2], set = key, value, set + 2
    else
      removals[#removals + 1] = key
    end
  end

  function rows.put(place, row)
    local offset = 4 * place - 4
    local name, count, last, extras, from
    if row then
      count, last, name, from = unpack_bytes('>I5i6Bc0', row)
      last, extras = last ~= NEVER and format_time(last), from <= #row and sub(row, from)
    end
    if name ~= values[offset + 1] then put(KEYS[before_keys + offset + 1], name) end
    put(KEYS[before_keys + offset + 2], count)
    if last ~= values[offset + 3] then put(KEYS[before_keys + offset + 3], last) end
    if extras ~= values[offset + 4] then put(KEYS[before_keys + offset + 4], extras) end
  end

  function rows.put_cell(key, value)
    read('STRLEN', key)
    put(key, value ~= '' and value)
  end

  function rows.save()
    for first = 1, set, 2000 do call('MSET', unpack(sets, first, math.min(first + 1999, set))) end
    for _, key in ipairs(removals) do call('DEL', key) end
  end
end
