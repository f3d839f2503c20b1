-- Reads buckets until it has a fair number of fields.
--
-- KEYS    shard, buckets; some of the shard's buckets
-- ARGV    shard, buckets; 'rows', to cut each value after a row's origin, or 'names'
-- Result  how many buckets were read; their fields and values, end to end, each after a 16-bit length

local FIELDS_A_STEP, LONGEST_ORIGIN = 1500, 12 + 17

-- By length. `pack` takes the start of a text without making a string of it, as `sub` would.
local formats = {}

local cut, byte, parts, n, buckets = take_argument() == 'rows', string.byte, {}, 0, 0
for key in take_key do
  local fields = read_bucket(key)
  for i = 1, #fields, 2 do
    local field, value = fields[i], fields[i + 1]
    if value then
      local length = #value
      if cut and length > LONGEST_ORIGIN then length = math.min(length, LONGEST_ORIGIN + byte(value, 12)) end
      formats[length] = formats[length] or '>I2c0I2c' .. length
      n = n + 1
      parts[n] = pack(formats[length], #field, field, length, value)
    end
  end
  buckets = buckets + 1
  if n >= FIELDS_A_STEP then break end
end
return { buckets, table.concat(parts) }
