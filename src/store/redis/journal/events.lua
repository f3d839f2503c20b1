-- The event ids that have arrived lately, as fields `<id>:<digest>` of two hashes. New ones go into one
-- of them. When that has been taking them for as long as they must last, the other is dropped whole,
-- and takes its turn.
--
-- KEYS  the two hashes
-- ARGV  how long an event id must last

local events = {}
do
  local first = take_keys(2)
  local current_key, previous_key = KEYS[first + shard.events_in], KEYS[first + 1 - shard.events_in]
  local life, added, count = tonumber(take_argument()), {}, 0
  local current_size = read('HLEN', current_key)

  local function mark_arrived(arrived, key, fields)
    for i, found in ipairs(read_fields(key, fields)) do
      if found then arrived[fields[i]] = true end
    end
  end

  -- Gives a table in which those of the fields that have arrived are true.
  function events.find(fields)
    local arrived = {}
    if #fields == 0 then return arrived end
    if current_size > 0 then mark_arrived(arrived, current_key, fields) end
    if read('HLEN', previous_key) > 0 then mark_arrived(arrived, previous_key, fields) end
    return arrived
  end

  function events.add(field)
    added[count + 1], added[count + 2], count = field, '', count + 2
  end

  function events.save()
    call_with('HSET', current_key, added)
    if not shard.events_since then
      if count > 0 then call('HSET', shard.key, 'events_since', now_ms()) end
    elseif now_ms() - shard.events_since >= life then
      call('HSET', shard.key, 'events_in', 1 - shard.events_in, 'events_since', now_ms())
      call('UNLINK', previous_key)
    end
  end
end
