-- The stored form of a row, as codec.rs describes it.

-- Count, last login, name; created, counted until, carried; failed attempts, last failure, folded
-- name, external id, columns. The row's trail follows.
local ROW = '>I5i6Bc0i6i6I5I4i6I2c0Bc0I3c0'
local NAME_LENGTH_AT, ORIGIN_BYTES = 12, 17
local in_full
do
  local NO_ACTIVITY = pack('>I4i6I2BI3B', 0, NEVER, 0, 0, 0, 0)

  -- Spells out the parts that a row has left out.
  function in_full(row)
    local after_name = #row - NAME_LENGTH_AT - row:byte(NAME_LENGTH_AT)
    if after_name > ORIGIN_BYTES then return row end
    if after_name > 0 then return row .. NO_ACTIVITY end
    local count, last = cells_of(row)
    return row .. pack('>i6i6I5', NEVER, last % 1000 == 0 and last + 999 or last, count) .. NO_ACTIVITY
  end
end
