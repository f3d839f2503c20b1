-- The start of every script. A script is this, the parts that it needs, and one operation.
--
-- Keys and arguments are taken in the order in which the parts ask for them. Ids stay strings
-- throughout, since Lua's numbers are doubles. Scripts do not roll back, so each makes all its reads,
-- which also prove the keys' types, before its first write.

local call, pack, unpack_bytes, sub = redis.call, struct.pack, struct.unpack, string.sub
local NEVER = -1

local client_time = table.remove(ARGV)
local keys_taken, arguments_taken = 0, 0

-- Takes `count` keys, and gives the index of the first.
local function take_keys(count)
  keys_taken = keys_taken + count
  return keys_taken - count + 1
end

local function take_key()
  return KEYS[take_keys(1)]
end

local function take_argument()
  arguments_taken = arguments_taken + 1
  return ARGV[arguments_taken]
end

-- Takes a number, and then that many texts, end to end, each after its length. Gives them as a list.
-- One long argument costs Redis less than many short ones.
local function take_texts()
  local count = tonumber(take_argument())
  local texts = { unpack_bytes('>' .. ('I4c0'):rep(count), take_argument()) }
  texts[count + 1] = nil
  return texts
end

local function refuse(code, detail)
  error(redis.error_reply(code .. ' ' .. detail))
end

local function refuse_any(damage)
  local _, first = next(damage)
  if first then refuse('DAMAGED', first) end
end

local function wrong_type(key)
  return 'the key ' .. key .. ' has the wrong type'
end

local function read(command, key, ...)
  local reply = redis.pcall(command, key, ...)
  if type(reply) ~= 'table' or not reply.err then return reply end
  if sub(reply.err, 1, 9) == 'WRONGTYPE' then refuse('DAMAGED', wrong_type(key)) end
  error(reply)
end

-- Runs a command on however many values; `unpack` alone stops at 8,000. Gives the sum of the replies.
local function call_with(command, key, values)
  local sum = 0
  for first = 1, #values, 2000 do
    sum = sum + call(command, key, unpack(values, first, math.min(first + 1999, #values)))
  end
  return sum
end

-- HMGET, of however many fields.
local function read_fields(key, fields)
  if #fields == 0 then return {} end
  local values = read('HMGET', key, unpack(fields, 1, math.min(#fields, 2000)))
  if #fields <= 2000 then return values end
  for i = 2001, #fields do values[i] = call('HGET', key, fields[i]) end
  return values
end

-- Orders text as a sorted set does. Lua's own `<` follows the server's locale.
local function sorts_before(a, b)
  for i = 1, math.min(#a, #b) do
    local x, y = a:byte(i), b:byte(i)
    if x ~= y then return x < y end
  end
  return #a < #b
end

-- Whether `id` is above `highest`, which is not negative.
local function id_above(id, highest)
  if #id < 16 and #highest < 16 then return tonumber(id) > tonumber(highest) end
  return sub(id, 1, 1) ~= '-' and (#id > #highest or #id == #highest and sorts_before(highest, id))
end

local server_time

-- The server's clock: ages are then right whatever the clients' clocks say. Some hosts do not let
-- scripts read it, and there the client's has to do.
local function now_ms()
  server_time = server_time or redis.pcall('TIME')
  if server_time.err then return tonumber(client_time) end
  return server_time[1] * 1000 + math.floor(server_time[2] / 1000)
end

-- A row's count and last login; nothing for no row.
local function cells_of(row)
  if row then return unpack_bytes('>I5i6', row) end
end
