-- Sets keys if none of them exists, and says whether it did.
--
-- KEYS  all that remain
-- ARGV  their values, as texts

local function fill()
  local values, arguments = take_texts(), {}
  local before_keys = take_keys(#values) - 1
  for i = 1, #values do arguments[2 * i - 1], arguments[2 * i] = KEYS[before_keys + i], values[i] end
  return call('MSETNX', unpack(arguments)) == 1
end
