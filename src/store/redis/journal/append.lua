-- Adds attempts to the journal: each to the open chunk of its day, and to its user's trail. mod.rs
-- explains both, and append.rs encodes the arguments.
--
-- KEYS  the days (sorted set), the trails' pages (sorted set), and the hash of each day in ARGV
-- ARGV  how long a chunk stays open; the days, as texts; the field and value of each shared text, as texts

-- Time, 1 if it failed, the number of its day, the number of its shared text or 0, details.
local ATTEMPT = 'i6BI2I2I2c0'
local journal = {}
do
  local DAY_MS, FAILED, LONG_ID, LONG_ID_BYTES = 86400000, 2 ^ 27, 2 ^ 28, 20
  local ITEM, ITEM_BYTES = '>i6I3', 9 -- time, chunk
  local FEWEST_ITEMS_A_PAGE, SEQUENCE_FOLLOWS = 12, 255

  local days_key, pages_key, open_bytes = take_key(), take_key(), tonumber(take_argument())
  local days, texts = take_texts(), take_texts()
  for i, number in ipairs(days) do
    local key = take_key()
    local open = read('HGET', key, 'open')
    if not open then read('ZCARD', days_key) end
    local chunk = tonumber(open) or 0
    local so_far = call('HMGET', key, chunk, 'd' .. chunk)
    days[i] = {
      key = key, number = number, is_new = not open, chunk = chunk, so_far = so_far,
      words = {}, word_count = 0, details = {}, count = 0, fields = {},
    }
  end
  read('ZCARD', pages_key)
  local first_login, added, pages, old_pages = shard.first_login or math.huge, 0, {}, {}

  -- A page is filed by its latest time. The number after that keeps equal pages apart.
  local function close_page(prefix, items)
    local count = #items / ITEM_BYTES
    local times = { unpack_bytes('>' .. ('i6xxx'):rep(count), items) }
    pages[#pages + 1] = 0
    pages[#pages + 1] = prefix .. pack('>i6I6', math.max(unpack(times, 1, count)), shard.sequence + added) .. items
  end

  -- Gives the user's trail with one more item, after making a page of those of its kind if there are
  -- enough. Since logins come last in a trail, a login's item can also simply be appended to the row.
  function journal.extend(trail, id, failed, item)
    local failures = trail:byte() or 0
    local logins_from = 2 + failures * ITEM_BYTES
    if failed == 0 then
      if #trail - logins_from + 1 < FEWEST_ITEMS_A_PAGE * ITEM_BYTES then
        return (trail == '' and '\0' or trail) .. item
      end
      close_page(id .. ':l', sub(trail, logins_from))
      return sub(trail, 1, logins_from - 1) .. item
    end
    if failures < FEWEST_ITEMS_A_PAGE then return string.char(failures + 1) .. item .. sub(trail, 2) end
    close_page(id .. ':f', sub(trail, 2, logins_from - 1))
    return '\1' .. item .. sub(trail, logins_from)
  end

  -- Takes the user's id and the fields of an ATTEMPT. Gives the item that belongs in their trail.
  function journal.add(id, at, failed, day, text, details)
    day = days[day]
    local words, n, header = day.words, day.word_count, at % DAY_MS + failed * FAILED
    if #id <= 9 then
      words[n + 1], words[n + 2], day.word_count = header, id, n + 2
    else
      words[n + 1], day.word_count = header + LONG_ID, n + 6
      words[n + 2], words[n + 3], words[n + 4], words[n + 5], words[n + 6] =
        unpack_bytes('<i4i4i4i4i4', id .. (' '):rep(LONG_ID_BYTES))
    end
    n = day.count + 1
    day.details[n], day.count, added = details, n, added + 1
    if text > 0 and texts[2 * text] then
      local fields = day.fields
      fields[#fields + 1], fields[#fields + 2], texts[2 * text] = texts[2 * text - 1], texts[2 * text], false
    end
    if failed == 0 and at < first_login then first_login = at end
    return pack(ITEM, at, day.chunk)
  end

  -- Removes the pages of an erased user's trail.
  function journal.forget(id)
    for _, page in ipairs(read('ZRANGE', pages_key, '[' .. id .. ':', '(' .. id .. ';', 'BYLEX')) do
      old_pages[#old_pages + 1] = page
    end
  end

  local function save_day(day, sequence)
    local stamps = (day.so_far[1] or '') .. pack('<' .. ('i4'):rep(day.word_count), unpack(day.words))
    local details = (day.so_far[2] or '') .. pack('>BI6', SEQUENCE_FOLLOWS, sequence + 1) .. table.concat(day.details)
    call('HSET', day.key, day.chunk, stamps, 'd' .. day.chunk, details, 'written', sequence + day.count,
      'open', #stamps < open_bytes and day.chunk or day.chunk + 1, unpack(day.fields))
    if day.is_new then call('ZADD', days_key, day.number, day.number) end
  end

  -- Removals come last: a key that is emptied cannot be touched again while its slot is moving.
  function journal.save()
    local sequence = shard.sequence
    for _, day in ipairs(days) do
      if day.count > 0 then save_day(day, sequence) end
      sequence = sequence + day.count
    end
    if added > 0 then call('HSET', shard.key, 'sequence', sequence) end
    if first_login < (shard.first_login or math.huge) then call('HSET', shard.key, 'first_login', first_login) end
    call_with('ZADD', pages_key, pages)
    call_with('ZREM', pages_key, old_pages)
  end
end
