-- Records attempts of users who exist, with no round trip between reading a row and writing it. It
-- mirrors `Row::count_login` and `Row::count_failure`, and the property test holds the two to one model.
-- An attempt that would do more than count is deferred to the client, which has all the rules.
--
-- KEYS    shard, marker, journal, events, rows, index
-- ARGV    shard, marker, journal, events, rows, index; the number of logins; the logins, end to end, each
--         as LOGIN; the place and digest of each event id among them, each as EVENT
-- Result  the outcomes, end to end, each as OUTCOME; the id in each place, between spaces; each login's
--         row afterwards, or false

-- The user's place among the rows, 1 if it has an event id, folded name or '', external id or '', attempt.
local LOGIN = '>I2BI2c0Bc0' .. ATTEMPT
local EVENT, EVENT_BYTES = 'I2c8', 10
local OUTCOME = 'Bi6I4' -- status, previous login, previous failed attempts
local NOT_FOUND, DEFERRED, COUNTED, DUPLICATE = 0, 1, 2, 3

-- Reading and writing only these parts of a row takes a third less time than the whole.
local HEAD, COUNT_AND_LAST = '>I5i6B', '>I5i6' -- count, last login, the name's length
local MIDDLE = '>i6i6xxxxxI4i6' -- created, counted until, failed attempts, last failure
local FAILURES, FAILURES_BYTES = '>I4i6', 10
local KEYS_OF_ROW, UP_TO_TRAIL = '>I2c0Bc0', '>I2c0Bc0I3c0'

-- Finding the start of a trail takes time too, so only every so many logins see whether it has a page's worth.
local LOGINS_A_PAGE = 16

local total, logins, event_list = tonumber(take_argument()), take_argument(), take_argument()
local ids, settled, add_to_journal, remember = rows.ids, shard.settled, journal.add, rows.remember
local replayed = marker.replayed()

local event_fields = {}
do
  local parts = { unpack_bytes('>' .. EVENT:rep(#event_list / EVENT_BYTES), event_list) }
  for i = 1, #event_list / EVENT_BYTES do event_fields[i] = ids[parts[2 * i - 1]] .. ':' .. parts[2 * i] end
end
local has_arrived = events.find(event_fields)

-- By place: the row as it is now, and the count and last login that it had and that it has.
local current, old_counts, old_lasts, counts, lasts = { unpack(rows.found) }, {}, {}, {}, {}

local function has_keys(row, keys_from, name, wanted_name, wanted_external_id)
  local folded, external_id = unpack_bytes(KEYS_OF_ROW, row, keys_from)
  return (wanted_name == '' or wanted_name == (folded == '' and name or folded))
    and (wanted_external_id == '' or wanted_external_id == external_id)
end

-- Gives the status, and the last login and the failed attempts before. It raises an error for a row that
-- it cannot parse, before it has changed anything.
local function record(place, event, wanted_name, wanted_external_id, at, failed, day, text, details)
  local id, row = ids[place], current[place]
  local count, last, name_length = unpack_bytes(HEAD, row)
  local name_ends = NAME_LENGTH_AT + name_length
  if #row <= name_ends + ORIGIN_BYTES then row = in_full(row) end
  local created, counted_until, failures, last_failed, keys_from = unpack_bytes(MIDDLE, row, name_ends + 1)
  local name = sub(row, NAME_LENGTH_AT + 1, name_ends)
  if (wanted_name ~= name or wanted_external_id ~= '')
    and not has_keys(row, keys_from, name, wanted_name, wanted_external_id) then
    return NOT_FOUND
  end
  if at <= settled or at <= counted_until or at < created or failed == 0 and last <= at and at < last_failed then
    return DEFERRED
  end
  if event and has_arrived[event] then return DUPLICATE, last, failures end

  local new_count, new_last, new_failures = count + 1 - failed, last, failures
  if at >= last then
    if failed == 0 then new_last, new_failures = at, 0 else new_failures = math.min(failures + 1, 0xffffffff) end
  end
  local may_close_page = failed == 1 or new_count % LOGINS_A_PAGE == 0
  local trail_from = may_close_page and select(-1, unpack_bytes(UP_TO_TRAIL, row, keys_from))
  if failed == 1 or new_failures ~= failures then
    local changed = pack(FAILURES, new_failures, failed == 1 and math.max(at, last_failed) or last_failed)
    row = sub(row, 1, keys_from - FAILURES_BYTES - 1) .. changed .. sub(row, keys_from)
  end
  local ending = add_to_journal(id, at, failed, day, text, details)
  if trail_from then
    row, ending = sub(row, 1, trail_from - 1), journal.extend(sub(row, trail_from), id, failed, ending)
  end
  current[place] = pack(COUNT_AND_LAST, new_count, new_last) .. sub(row, NAME_LENGTH_AT) .. ending

  if not counts[place] then old_counts[place], old_lasts[place] = count, last end
  counts[place], lasts[place] = new_count, new_last
  if event then
    has_arrived[event] = true
    events.add(event)
  end
  if remember then remember(wanted_external_id ~= '' and '\1' .. wanted_external_id or wanted_name, id) end
  return COUNTED, last, failures
end

-- A user's later logins follow one that was not recorded, so that they keep their order.
local held_back, outcomes, afterwards, events_taken, from = {}, {}, {}, 0, 1
for n = 1, total do
  local place, has_event, name, external_id, at, failed, day, text, details
  place, has_event, name, external_id, at, failed, day, text, details, from = unpack_bytes(LOGIN, logins, from)
  events_taken = events_taken + has_event
  local status, last, failures = replayed or held_back[place] or not current[place] and NOT_FOUND, nil, nil
  if not status then
    local event = has_event == 1 and event_fields[events_taken]
    local is_readable
    is_readable, status, last, failures = pcall(record, place, event, name, external_id, at, failed, day, text, details)
    if not is_readable then status = DEFERRED end
    if not last then held_back[place] = status end
  end
  outcomes[3 * n - 2], outcomes[3 * n - 1], outcomes[3 * n] = status, last or NEVER, failures or 0
  afterwards[n] = current[place]
end

local result = replayed or pack('>' .. OUTCOME:rep(total), unpack(outcomes))
if not replayed then
  local put, move = rows.put, index.move
  for place = 1, #ids do
    if counts[place] then
      put(place, current[place], true)
      move(place, ids[place], old_counts[place], old_lasts[place], counts[place], lasts[place])
    end
  end
  rows.save()
  index.save()
  journal.save()
  events.save()
  marker.save(result)
end
return { result, table.concat(ids, ' '), afterwards }
