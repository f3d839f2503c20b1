-- Records logins and failed attempts of users who exist, with no round trip between reading a row
-- and writing it. It mirrors `Row::record`; the property test holds the two to one model. Whatever
-- needs more (a new user, a new name, a damaged row) is deferred to the client.
--
-- KEYS    shard, ledger, index; then the row keys of each login
-- ARGV    shard, ledger, index; how many attempts history keeps; the logins, end to end, each as LOGIN
-- Result  the outcomes, end to end, each as OUTCOME; then each login's row afterwards, or false

local LOGIN = '>Bc0I2c0i6BBc0I2c0I2Bc0' -- id, name key or '', time, kind, event or '', attempt, day, entry
local OUTCOME = '>Bi6I4' -- status, previous login, previous failed attempts
local FAILED, HAPPENING_NOW = 1, 2
local DEFERRED, COUNTED, DUPLICATE = 0, 1, 2

-- The parts of a row, as codec.rs describes them.
local HEAD, ORIGIN, ORIGIN_BYTES = '>I5i6Bc0', '>i6i6I5', 17
local ORIGIN_AND_ACTIVITY = '>c17I4i6BBI2c0I3c0I3c0'
local UP_TO_HISTORY = '>I5i6Bc0c17I4i6BBI2c0I3c0I3'

local index = layout.open_index()
local history_limit, logins = tonumber(take_argument()), take_argument()

-- Files an attempt in the history that `text` has from `from` to its end (see history.rs). Gives the
-- entries before the attempt, the rest, and their number: one copy fewer than joining them here.
local function remember(text, from, length, attempt, at)
  local place = #text + 1
  if length > 0 and unpack_bytes('>i6', text, place - 6) > at then
    place = from
    while true do
      local _, time, after = unpack_bytes('>I2c0i6', text, place)
      if time > at then break end
      place = after
    end
    attempt = attempt .. sub(text, place)
  end
  if length < history_limit then return sub(text, from, place - 1), attempt, length + 1 end
  if place == from then return sub(text, from), '', length end
  return sub(text, from + unpack_bytes('>I2', text, from) + 8, place - 1), attempt, length
end

local function without_activity(row, from, count, last)
  local origin = sub(row, from)
  if origin == '' then origin = pack(ORIGIN, NEVER, last % 1000 == 0 and last + 999 or last, count) end
  return origin, 0, NEVER, 0, 0, '', '', '', #row + 1
end

-- Gives the status, the last login and the failed attempts before, and the row afterwards.
local function record(row, id, name_key, at, kind, event, attempt)
  local count, last, name, from = unpack_bytes(HEAD, row)
  local origin, failed, last_failed, logins_kept, failures_kept, key, columns, failures
  if #row >= from + ORIGIN_BYTES then
    origin, failed, last_failed, logins_kept, failures_kept, key, columns, failures, from =
      unpack_bytes(ORIGIN_AND_ACTIVITY, row, from)
  else
    origin, failed, last_failed, logins_kept, failures_kept, key, columns, failures, from =
      without_activity(row, from, count, last)
  end
  if name_key ~= '' and name_key ~= (key == '' and name or key) then return DEFERRED, NEVER, 0, false end
  if event ~= '' then
    local member = id .. ':' .. event
    if ledger.has_event(member) then return DUPLICATE, last, failed, row end
    ledger.add_event(member)
  end

  local last_before, failed_before, earlier, later = last, failed
  if kind == FAILED then
    if at >= last then failed, last_failed = math.min(failed + 1, 0xffffffff), math.max(last_failed, at) end
    earlier, later, failures_kept = remember(failures, 1, failures_kept, attempt, at)
    failures, earlier, later = earlier .. later, sub(row, from), ''
  else
    count = count + 1
    if at > last then last = at end
    if at > last_failed or at == last_failed and kind == HAPPENING_NOW then failed = 0 end
    earlier, later, logins_kept = remember(row, from, logins_kept, attempt, at)
  end
  return COUNTED, last_before, failed_before, pack(UP_TO_HISTORY, count, last, #name, name, origin, failed,
    last_failed, logins_kept, failures_kept, #key, key, #columns, columns, #failures) .. failures .. earlier .. later
end

local replayed = ledger.replayed()
local get, journal, ROW_KEYS = layout.get, ledger.journal, layout.ROW_KEYS
local result, outcomes = { replayed }, {}
-- Each user has a seat: their id, where their keys are, their row as found and as it is now.
local seats, ids, places, found, rows, deferred = {}, {}, {}, {}, {}, {}
local n, users, from, place = 0, 0, 1, take_keys(0)
while from <= #logins do
  local id, name_key, at, kind, event, attempt, day, entry
  id, name_key, at, kind, event, attempt, day, entry, from = unpack_bytes(LOGIN, logins, from)
  local seat = seats[id]
  if not seat then
    users = users + 1
    local row = get(place, id) or false
    seat, seats[id], ids[users], places[users], found[users], rows[users] = users, users, id, place, row, row
  end
  local status, last, failed, row = DEFERRED, NEVER, 0, rows[seat]
  if not replayed then
    -- A user's later logins follow a deferred one, so that they keep their order.
    if row and not deferred[seat] then
      status, last, failed, row = record(row, id, name_key, at, kind, event, attempt)
    end
    if status == COUNTED then
      rows[seat] = row
      journal(day, entry, kind == FAILED and NEVER or at)
    elseif status == DEFERRED then
      deferred[seat], row = true, false
    end
    outcomes[3 * n + 1], outcomes[3 * n + 2], outcomes[3 * n + 3] = status, last, failed
  end
  n, place = n + 1, place + ROW_KEYS
  result[n + 1] = row
end
if replayed then return result end

local put, move = layout.put, index.move
for seat = 1, users do
  if rows[seat] ~= found[seat] then
    put(places[seat], ids[seat], found[seat], rows[seat])
    move(places[seat], ids[seat], found[seat], rows[seat])
  end
end
result[1] = pack(OUTCOME:rep(n), unpack(outcomes))
layout.save()
index.save()
ledger.save(result[1])
return result
