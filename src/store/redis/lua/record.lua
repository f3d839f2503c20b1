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
local COUNTED, DUPLICATE = 1, 2
local DEFERRED = pack(OUTCOME, 0, NEVER, 0)

-- The parts of a row, as codec.rs describes them.
local HEAD, ORIGIN, ORIGIN_BYTES = '>I5i6Bc0', '>i6i6I5', 17
local ORIGIN_AND_ACTIVITY = '>c17I4i6BBI2c0I3c0I3c0'
local UP_TO_HISTORY = '>I5i6Bc0c17I4i6BBI2c0I3c0I3'

local index = layout.open_index()
local history_limit, logins = tonumber(take_argument()), take_argument()

-- Files an attempt in a history (see history.rs), and gives that and its new length.
local function remember(history, length, attempt, at)
  if length == 0 or unpack_bytes('>i6', history, #history - 5) <= at then
    history = history .. attempt
  else
    local place = 1
    while true do
      local _, time, after = unpack_bytes('>I2c0i6', history, place)
      if time > at then break end
      place = after
    end
    history = sub(history, 1, place - 1) .. attempt .. sub(history, place)
  end
  if length < history_limit then return history, length + 1 end
  return sub(history, unpack_bytes('>I2', history) + 9), length
end

local function extras_of(row, from, count, last)
  if #row >= from + ORIGIN_BYTES then return unpack_bytes(ORIGIN_AND_ACTIVITY, row, from) end
  local origin = sub(row, from)
  if origin == '' then origin = pack(ORIGIN, NEVER, last % 1000 == 0 and last + 999 or last, count) end
  return origin, 0, NEVER, 0, 0, '', '', '', #row + 1
end

-- Gives the outcome and the row afterwards, or nothing if the row is not that of the name.
local function record(row, id, name_key, at, kind, event, attempt)
  local count, last, name, extras_from = unpack_bytes(HEAD, row)
  local origin, failed, last_failed, logins_kept, failures_kept, key, columns, failures, history_from =
    extras_of(row, extras_from, count, last)
  if name_key ~= '' and name_key ~= (key == '' and name or key) then return end
  if event ~= '' then
    local member = id .. ':' .. event
    if ledger.has_event(member) then return pack(OUTCOME, DUPLICATE, last, failed), row end
    ledger.add_event(member)
  end

  local outcome, history = pack(OUTCOME, COUNTED, last, failed), sub(row, history_from)
  if kind == FAILED then
    if at >= last then failed, last_failed = math.min(failed + 1, 0xffffffff), math.max(last_failed, at) end
    failures, failures_kept = remember(failures, failures_kept, attempt, at)
  else
    count = count + 1
    if at > last then last = at end
    if at > last_failed or at == last_failed and kind == HAPPENING_NOW then failed = 0 end
    history, logins_kept = remember(history, logins_kept, attempt, at)
  end
  return outcome, pack(UP_TO_HISTORY, count, last, #name, name, origin, failed, last_failed, logins_kept,
    failures_kept, #key, key, #columns, columns, #failures) .. failures .. history, true
end

local replayed = ledger.replayed()
local result, outcomes = { replayed }, {}
-- By id: each row as it was found, as it is now (false once deferred), and where its keys are.
local found, rows, places, changed = {}, {}, {}, {}
local n, from = 0, 1
while from <= #logins do
  local id, name_key, at, kind, event, attempt, day, entry
  id, name_key, at, kind, event, attempt, day, entry, from = unpack_bytes(LOGIN, logins, from)
  local place = take_keys(layout.ROW_KEYS)
  local row = rows[id]
  if row == nil then
    row = layout.get(place, id) or false
    found[id], places[id] = row, place
  end
  n = n + 1
  if replayed then
    result[n + 1] = row
  else
    local outcome, after, counted
    if row then outcome, after, counted = record(row, id, name_key, at, kind, event, attempt) end
    if counted then
      changed[id] = after
      ledger.journal(day, entry, kind == FAILED and NEVER or at)
    end
    -- A user's later logins follow a deferred one, so that they keep their order.
    rows[id] = after or false
    outcomes[n], result[n + 1] = outcome or DEFERRED, after or false
  end
end
if replayed then return result end

for id, row in pairs(changed) do
  layout.put(places[id], id, found[id], row)
  index.move(places[id], id, found[id], row)
end
result[1] = table.concat(outcomes)
layout.save()
index.save()
ledger.save(result[1])
return result
