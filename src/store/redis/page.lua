-- Reads the part of a sorted set that follows a place, whether or not a member still stands there.
--
-- KEYS    shard; the sorted set; in the packed layout, the histogram
-- ARGV    shard; 'up' or 'down'; how many; the place's score and id, or '' twice; the floor's field
-- Result  the floor at and below which the set lacks members, or false; members and scores, ascending

local key, histogram_key = take_key(), take_key()
local upwards, limit = take_argument() == 'up', tonumber(take_argument())
local score, id = take_argument(), take_argument()

-- How many members are below the place: a binary search among those with its score.
local function members_below()
  local low = call('ZCOUNT', key, '-inf', '(' .. score)
  local high = low + call('ZCOUNT', key, score, score)
  while low < high do
    local middle = math.floor((low + high) / 2)
    local member = call('ZRANGE', key, middle, middle)[1]
    if sorts_before(member, id) or upwards and member == id then low = middle + 1 else high = middle end
  end
  return low
end

local size = read('ZCARD', key)
local edge = score ~= '' and members_below() or upwards and 0 or size
local first, last = edge, edge + limit - 1
if not upwards then first, last = math.max(edge - limit, 0), edge - 1 end
return {
  histogram_key and read('HGET', histogram_key, take_argument()) or false,
  last >= first and call('ZRANGE', key, first, last, 'WITHSCORES') or {},
}
