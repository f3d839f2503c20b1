-- Reads buckets until it has a fair number of fields.
--
-- KEYS    shard; some of its buckets
-- ARGV    shard; 'rows', to cut each value after a row's origin, or 'names'
-- Result  how many buckets were read; their fields and values, end to end, each after a 16-bit length

local FIELDS_A_STEP, LONGEST_ORIGIN = 1500, 12 + 17

local cut, parts, n, buckets = take_argument() == 'rows', {}, 0, 0
for key in take_key do
  local fields = read('HGETALL', key)
  for i = 1, #fields, 2 do
    local field, value = fields[i], fields[i + 1]
    if cut and #value > LONGEST_ORIGIN then value = sub(value, 1, LONGEST_ORIGIN + value:byte(12)) end
    n = n + 1
    parts[n] = pack('>I2c0I2c0', #field, field, #value, value)
  end
  buckets = buckets + 1
  if n >= FIELDS_A_STEP then break end
end
return { buckets, table.concat(parts) }
