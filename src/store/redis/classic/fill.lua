-- Sets keys if none of them exists, and says whether it did.
--
-- KEYS  all that remain
-- ARGV  their values, as texts; '' for a key that must not exist and is not set

local function fill()
  local values, sets, n, unset = take_texts(), {}, 0, {}
  local before_keys = take_keys(#values) - 1
  for i, value in ipairs(values) do
    local key = KEYS[before_keys + i]
    if value == '' then unset[#unset + 1] = key else sets[n + 1], sets[n + 2], n = key, value, n + 2 end
  end
  return (#unset == 0 or call('EXISTS', unpack(unset)) == 0) and call('MSETNX', unpack(sets)) == 1
end
