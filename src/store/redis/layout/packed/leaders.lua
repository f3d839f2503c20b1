-- A packed shard's index: its leading users by count and by last login, and a histogram (a hash) of
--
--   users                    how many there are
--   <count>                  how many have that count
--   -<quarter>               how many last logged in during that quarter of an hour, from `horizon` on
--   top_floor, recent_floor  `score:id` of the best user cut from a set; it has everyone above them
--   moves, drops             how many changes it has seen; how many lowered a cell or removed a user
--
-- KEYS  the three of the index, and the three of the one that a rebuild is making
-- ARGV  how many leaders to keep by last login, and by count

local index_place = take_keys(6)
local new_index
do
  local QUARTER_MS, QUARTERS_KEPT, QUARTERS_A_DAY = 900000, 35 * 96, 96
  local recent_limit, top_limit = tonumber(take_argument()), tonumber(take_argument())
  -- A value this long makes Redis keep the histogram as a hash table. The compact form is searched from
  -- its start for each of the hundreds of fields that a batch changes.
  local ABOUT = 'The numbers of users with each login count, and, negated, with each quarter-hour of last login.'

  local function leaders(key, limit, floor_field, floor_text)
    local set, size, scored, n, unscored, must_cut = {}, read('ZCARD', key), {}, 0, {}, false
    local floor_score, floor_id = (floor_text or '-1:'):match('([^:]*):(.*)')
    floor_score = tonumber(floor_score)
    set.least = floor_score

    local function leads(score, id)
      return score and (score > floor_score or score == floor_score and sorts_before(floor_id, id))
    end

    function set.move(id, old, new)
      if new and new > floor_score or leads(new, id) then
        scored[n + 1], scored[n + 2], n = new, id, n + 2
      elseif leads(old, id) then
        unscored[#unscored + 1] = id
      end
    end

    function set.agrees(id, score)
      return tonumber(call('ZSCORE', key, id)) == (leads(score, id) and score or nil)
    end

    -- Not even a floor may name an erased user.
    function set.forget(id)
      must_cut = must_cut or id == floor_id
    end

    -- Cuts an eighth more than it must, so that most batches need not cut.
    function set.save(histogram_key)
      size = size + call_with('ZADD', key, scored) - call_with('ZREM', key, unscored)
      if size <= limit + limit / 8 and not must_cut then return end
      local cut = math.max(size - limit, 1)
      local best_cut = size > 0 and call('ZRANGE', key, cut - 1, cut - 1, 'WITHSCORES') or { '~', floor_score }
      call('HSET', histogram_key, floor_field, string.format('%.0f:%s', best_cut[2], best_cut[1]))
      if size > 0 then call('ZREMRANGEBYRANK', key, 0, cut - 1) end
    end

    return set
  end

  -- Adds to fields with two commands, where HINCRBY would take one for each. Zeros are removed.
  local function add_up(histogram_key, fields, changes)
    local sums, n, zeros = {}, 0, {}
    for i, value in ipairs(read_fields(histogram_key, fields)) do
      local sum = (tonumber(value) or 0) + changes[i]
      if sum == 0 then
        zeros[#zeros + 1] = fields[i]
      else
        sums[n + 1], sums[n + 2], n = fields[i], sum, n + 2
      end
    end
    call_with('HSET', histogram_key, sums)
    call_with('HDEL', histogram_key, zeros)
  end

  -- Lets go of up to ten days of quarters that have grown old.
  local function advance_horizon(histogram_key, horizon, wanted)
    local old = {}
    for quarter = horizon, math.min(wanted, horizon + 10 * QUARTERS_A_DAY) - 1 do old[#old + 1] = -quarter end
    call('HSET', histogram_key, 'horizon', horizon + #old, 'about', ABOUT)
    call_with('HDEL', histogram_key, old)
  end

  -- KEYS from `place`: the leaders by last login, the leaders by count, the histogram.
  function new_index(place)
    local histogram_key = KEYS[place + 2]
    local histogram = read('HMGET', histogram_key, 'recent_floor', 'top_floor', 'horizon')
    local recent = leaders(KEYS[place], recent_limit, 'recent_floor', histogram[1])
    local top = leaders(KEYS[place + 1], top_limit, 'top_floor', histogram[2])
    local wanted_horizon = math.floor(now_ms() / QUARTER_MS) - QUARTERS_KEPT
    local horizon = tonumber(histogram[3]) or wanted_horizon
    local index, moves, drops, counts, quarters = {}, 0, 0, {}, {}
    local move_recent, move_top, least_top = recent.move, top.move, top.least

    -- A user who did not exist, or no longer does, has nil for both cells.
    function index.move(_, id, old_count, old_last, count, last)
      moves = moves + 1
      if old_count then
        if not count or count < old_count or last < old_last then drops = drops + 1 end
        counts[old_count] = (counts[old_count] or 0) - 1
        local quarter = (old_last - old_last % QUARTER_MS) / QUARTER_MS
        if quarter >= horizon then quarters[quarter] = (quarters[quarter] or 0) - 1 end
      end
      if count then
        counts[count] = (counts[count] or 0) + 1
        local quarter = (last - last % QUARTER_MS) / QUARTER_MS
        if quarter >= horizon then quarters[quarter] = (quarters[quarter] or 0) + 1 end
      else
        top.forget(id)
        recent.forget(id)
      end
      -- Most users are nowhere near the top.
      if count ~= old_count and ((count or 0) >= least_top or (old_count or 0) >= least_top) then
        move_top(id, old_count ~= 0 and old_count, count ~= 0 and count)
      end
      if last ~= old_last then move_recent(id, old_last ~= NEVER and old_last, last ~= NEVER and last) end
    end

    function index.agrees(id, count, last)
      return top.agrees(id, count ~= 0 and count) and recent.agrees(id, last ~= NEVER and last)
    end

    function index.save()
      if moves == 0 then return end
      local fields, changes, n, users = { 'moves' }, { moves }, 1, 0
      for count, change in pairs(counts) do
        if change ~= 0 then fields[n + 1], changes[n + 1], n, users = count, change, n + 1, users + change end
      end
      for quarter, change in pairs(quarters) do
        if change ~= 0 then fields[n + 1], changes[n + 1], n = -quarter, change, n + 1 end
      end
      if users ~= 0 then fields[n + 1], changes[n + 1], n = 'users', users, n + 1 end
      if drops > 0 then fields[n + 1], changes[n + 1] = 'drops', drops end
      add_up(histogram_key, fields, changes)
      if not histogram[3] or wanted_horizon > horizon + QUARTERS_A_DAY then
        advance_horizon(histogram_key, horizon, wanted_horizon)
      end
      recent.save(histogram_key)
      top.save(histogram_key)
    end

    return index
  end
end
