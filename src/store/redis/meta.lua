-- Changes fields of a hash, each in one of a few guarded ways.
--
-- KEYS    the table's meta or a shard's state; the hash to change, if it is not that one
-- ARGV    the table's instance; for each change: the way, a field and a value
-- Result  1, or 0 at the first `below`, `lease` or `renew` that fails

local key = KEYS[#KEYS]
if read('HGET', KEYS[1], 'instance') ~= take_argument() then refuse('NOTABLE', 'gone') end

local ways = {}

function ways.set(field, value)
  call('HSET', key, field, value)
end

function ways.once(field, value, held)
  if not held then ways.set(field, value) end
end

-- For ids and times, which are whole numbers.
function ways.raise(field, value, held)
  if not held or id_above(value, held) then ways.set(field, value) end
end

function ways.lower(field, value, held)
  if not held or id_above(held, value) then ways.set(field, value) end
end

-- Changes nothing, and holds back the changes after it unless the field is below the value.
function ways.below(_, value, held)
  return id_above(value, held or '0')
end

-- The value is the holder, a colon, and the milliseconds for which they want the lease.
function ways.lease(field, value, held)
  local now, holder, length = now_ms(), value:match('(.*):(.*)')
  local held_by, ends = (held or ':0'):match('(.*):(.*)')
  if held_by ~= holder and tonumber(ends) > now then return false end
  ways.set(field, string.format('%s:%.0f', holder, length == '0' and 0 or now + length))
end

-- The same, but only for whoever had the lease last, even if it has run out.
function ways.renew(field, value, held)
  return value:match('(.*):') == (held or ':'):match('(.*):') and ways.lease(field, value, held)
end

for way in take_argument do
  local field = take_argument()
  if ways[way](field, take_argument(), call('HGET', key, field)) == false then return 0 end
end
return 1
