-- The marker by which a request that is sent again is known, and gets the result that it had.
--
-- KEYS  markers (hash), writers (sorted set)
-- ARGV  the writer, its sequence number

local marker = {}
do
  -- A request is sent again within seconds or never.
  local LIFE_MS = 3600000
  local MARKER = '>I6i6' -- sequence number, the writer's score among the writers; the result follows
  local RELIST_MS, SWEEP = 100, 64

  local markers_key, writers_key = take_key(), take_key()
  local writer, sequence, now = take_argument(), tonumber(take_argument()), now_ms()
  local found, marked, listed, result_from = read('HGET', markers_key, writer), -1, 0, nil
  if found then marked, listed, result_from = unpack_bytes(MARKER, found) end

  -- A busy writer renews its place among the writers, and sweeps old ones away, only now and then.
  local is_due = math.abs(now - listed) >= RELIST_MS
  local old_writers = is_due and read('ZRANGE', writers_key, '-inf', now - LIFE_MS, 'BYSCORE', 'LIMIT', 0, SWEEP) or {}

  -- `result` must hold no name or id: erasure does not look into markers.
  function marker.save(result)
    call('HSET', markers_key, writer, pack(MARKER, sequence, is_due and now or listed) .. result)
    if is_due then call('ZADD', writers_key, now, writer) end
    for _, old in ipairs(old_writers) do
      if old ~= writer then
        call('HDEL', markers_key, old)
        call('ZREM', writers_key, old)
      end
    end
  end

  -- The result of this very request, if it has been carried out before.
  function marker.replayed()
    if marked < sequence then return nil end
    if marked > sequence then refuse('STALE', 'the writer has given this request up') end
    -- Written again so that the WAIT which follows on this connection has something to wait for.
    marker.save(sub(found, result_from))
    return sub(found, result_from)
  end
end
