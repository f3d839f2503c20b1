-- Removes the attempts before a cut-off from some users' trails.
--
-- Of the pages that end at the cut-off or later, only the first is looked into. Another has older
-- attempts only if those were reported very late, and it loses them when it comes to be the first.
--
-- KEYS  shard, rows; the trails' pages
-- ARGV  shard, rows; the cut-off

local ITEM_BYTES, PAGE_HEAD_BYTES = 9, 12
local pages_key, cut_off = take_key(), tonumber(take_argument())
local new_pages, old_pages = {}, {}

local function trimmed(items)
  local kept = {}
  for from = 1, #items, ITEM_BYTES do
    if unpack_bytes('>i6', items, from) >= cut_off then kept[#kept + 1] = sub(items, from, from + ITEM_BYTES - 1) end
  end
  return table.concat(kept)
end

local function trim_row(row)
  local trail_from = select(-1, unpack_bytes(ROW, in_full(row)))
  if trail_from >= #row then return end
  local logins_from = trail_from + 1 + row:byte(trail_from) * ITEM_BYTES
  local failures, logins = trimmed(sub(row, trail_from + 1, logins_from - 1)), trimmed(sub(row, logins_from))
  return sub(row, 1, trail_from - 1) .. string.char(#failures / ITEM_BYTES) .. failures .. logins
end

local function trim_pages(prefix)
  local edge = prefix .. pack('>i6', cut_off)
  for _, page in ipairs(read('ZRANGE', pages_key, '[' .. prefix, '(' .. edge, 'BYLEX')) do
    old_pages[#old_pages + 1] = page
  end
  local page = call('ZRANGE', pages_key, '[' .. edge, '(' .. prefix .. '\255', 'BYLEX', 'LIMIT', 0, 1)[1]
  local head = page and sub(page, 1, #prefix + PAGE_HEAD_BYTES)
  local shorter = page and head .. trimmed(sub(page, #head + 1))
  if shorter ~= page then
    new_pages[#new_pages + 1], new_pages[#new_pages + 2], old_pages[#old_pages + 1] = 0, shorter, page
  end
end

for place, id in ipairs(rows.ids) do
  -- A row that cannot be read must not keep the others from being pruned.
  local is_readable, row = pcall(trim_row, rows.found[place])
  if is_readable and row and row ~= rows.found[place] then rows.put(place, row, true) end
  trim_pages(id .. ':f')
  trim_pages(id .. ':l')
end
rows.save()
call_with('ZADD', pages_key, new_pages)
return call_with('ZREM', pages_key, old_pages)
