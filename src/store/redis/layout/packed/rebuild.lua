-- One step of making a shard's index afresh from its rows, while writes go on.
--
-- KEYS    shard, index; the hash of active rows, if there is one; for 'add', some of its buckets, ascending
-- ARGV    shard, index; 1 if there is a hash of active rows; a token for this rebuild; 'begin', 'add' or 'finish'
-- Result  the number below which all buckets are done, or -1 if another rebuild has taken over

local ROWS_A_STEP = 1000

local active_key = take_argument() == '1' and take_key()
local token, step = take_argument(), take_argument()

if step == 'begin' then
  call('HSET', shard.key, 'rebuilder', token, 'rebuilt', 0)
  for i = 3, 5 do call('UNLINK', KEYS[index_place + i]) end
  return 0
end
if call('HGET', shard.key, 'rebuilder') ~= token then return -1 end
if not shard.rebuilt then return 0 end

if step == 'finish' then
  for i = 0, 2 do
    local made, used = KEYS[index_place + 3 + i], KEYS[index_place + i]
    if call('EXISTS', made) == 1 then call('RENAME', made, used) else call('UNLINK', used) end
  end
  return call('HDEL', shard.key, 'rebuilt')
end

local index, done, rows = new_index(index_place + 3), shard.rebuilt, 0
for key in take_key do
  local bucket = tonumber(key:match('%d+$'))
  if bucket >= done and rows < ROWS_A_STEP then
    local fields = read('HGETALL', key)
    for i = 1, #fields, 2 do
      local id, row = fields[i], fields[i + 1]
      if row == '' then row = active_key and read('HGET', active_key, id) end
      if row then index.move(nil, id, nil, nil, cells_of(row)) end
    end
    done, rows = bucket + 1, rows + #fields / 2
  end
end
index.save()
call('HSET', shard.key, 'rebuilt', done)
return done
