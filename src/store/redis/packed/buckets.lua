-- Whole buckets, with their long rows (see rows.lua) put back in place.
--
-- KEYS  the hash of long rows, if there is one
-- ARGV  as for rows.lua, the length of the longest row that stays in its bucket, or ''

local long_key = take_argument() ~= '' and take_key()

-- Gives a bucket's fields and values, alternating. A long row that has been lost is false.
local function read_bucket(key)
  local fields, ids, places = read('HGETALL', key), {}, {}
  for i = 2, #fields, 2 do
    if fields[i] == '' then
      local n = #ids + 1
      ids[n], places[n], fields[i] = fields[i - 1], i, false
    end
  end
  for i, row in ipairs(long_key and read_fields(long_key, ids) or {}) do fields[places[i]] = row end
  return fields
end
