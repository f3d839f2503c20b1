-- Records attempts of users who exist, with no round trip between reading a row and writing it. It
-- mirrors `Row::count_login` and `Row::count_failure`, and the property test holds the two to one model.
-- An attempt that would do more than count is deferred to the client, which has all the rules.
--
-- KEYS    shard, marker, journal, events, rows, index
-- ARGV    shard, marker, journal, events, rows, index; the number of logins; the logins, end to end, each
--         as LOGIN; the place and digest of each event id among them, each as EVENT
-- Result  the outcomes, end to end, each as OUTCOME; the id in each place, between spaces; each login's
--         row afterwards, without its trail, end to end

-- The user's place among the rows, 1 if it has an event id, folded name or '', external id or '', attempt.
local LOGIN = '>I2BI2c0Bc0' .. ATTEMPT
local EVENT, EVENT_BYTES = 'I2c8', 10
local OUTCOME = 'Bi6I4' -- status, previous login, previous failed attempts
local NOT_FOUND, DEFERRED, COUNTED, DUPLICATE = 0, 1, 2, 3
local NO_ROW = ('\0'):rep(12)

local total, logins, event_list = tonumber(take_argument()), take_argument(), take_argument()
local ids, found, settled, add_to_journal = rows.ids, rows.found, shard.settled, journal.add
local replayed = marker.replayed()

local event_fields = {}
do
  local parts = { unpack_bytes('>' .. EVENT:rep(#event_list / EVENT_BYTES), event_list) }
  for i = 1, #event_list / EVENT_BYTES do event_fields[i] = ids[parts[2 * i - 1]] .. ':' .. parts[2 * i] end
end
local has_arrived = events.find(event_fields)

-- By place: the row as it is now, and the count and last login that it had and that it has.
local current, old_counts, old_lasts, counts, lasts = { unpack(found) }, {}, {}, {}, {}

-- Gives the status, the last login and the failed attempts before, and the row afterwards without its
-- trail. It raises an error for a row that it cannot parse, before it has changed anything.
local function record(place, event, wanted_name, wanted_external_id, at, failed, day, text, details)
  local row = in_full(current[place])
  local count, last, name, created, counted_until, carried, failures, last_failed, folded, external_id, columns,
    trail_from = unpack_bytes(ROW, row)
  if replayed then return DEFERRED, NEVER, 0, sub(row, 1, trail_from - 1) end
  if wanted_name ~= '' and wanted_name ~= (folded == '' and name or folded)
    or wanted_external_id ~= '' and wanted_external_id ~= external_id then
    return NOT_FOUND
  end
  if at <= settled or at <= counted_until or at < created or failed == 0 and last <= at and at < last_failed then
    return DEFERRED
  end
  if event and has_arrived[event] then return DUPLICATE, last, failures, sub(row, 1, trail_from - 1) end

  local last_before, failures_before = last, failures
  if not old_counts[place] then old_counts[place], old_lasts[place] = count, last end
  if failed == 0 then
    count = count + 1
    if at >= last then last, failures = at, 0 end
  else
    if at >= last then failures = math.min(failures + 1, 0xffffffff) end
    if at > last_failed then last_failed = at end
  end
  local head = pack(ROW, count, last, #name, name, created, counted_until, carried, failures, last_failed,
    #folded, folded, #external_id, external_id, #columns, columns)
  local trail, rest = add_to_journal(ids[place], sub(row, trail_from), at, failed, day, text, details)
  current[place], counts[place], lasts[place] = head .. trail .. rest, count, last
  if event then
    has_arrived[event] = true
    events.add(event)
  end
  if rows.remember then rows.remember(wanted_external_id ~= '' and '\1' .. external_id or wanted_name, ids[place]) end
  return COUNTED, last_before, failures_before, head
end

-- A user's later logins follow one that was not recorded, so that they keep their order.
local held_back, outcomes, heads, events_taken, from = {}, {}, {}, 0, 1
for n = 1, total do
  local place, has_event, name, external_id, at, failed, day, text, details
  place, has_event, name, external_id, at, failed, day, text, details, from = unpack_bytes(LOGIN, logins, from)
  events_taken = events_taken + has_event
  local status, last, failures, head = held_back[place] or not current[place] and NOT_FOUND, nil, nil, nil
  if not status then
    local is_readable
    is_readable, status, last, failures, head =
      pcall(record, place, has_event == 1 and event_fields[events_taken], name, external_id, at, failed, day, text,
        details)
    if not is_readable then status = DEFERRED end
    if not head then held_back[place] = status end
  end
  outcomes[3 * n - 2], outcomes[3 * n - 1], outcomes[3 * n], heads[n] = status, last or NEVER, failures or 0, head or NO_ROW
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
return { result, table.concat(ids, ' '), table.concat(heads) }
