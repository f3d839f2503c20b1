-- The packed layout's pointers: fields of small hashes.

local pointers = {}
do
  local sets, removals = {}, {}

  function pointers.owner(key, name)
    return read('HGET', key, name)
  end

  function pointers.point(key, name, pointer)
    local staged = pointer and sets or removals
    staged[#staged + 1] = { key, name, pointer or nil }
  end

  -- Removals come last: a key that is emptied cannot be touched again while its slot is moving.
  function pointers.save()
    for _, arguments in ipairs(sets) do call('HSET', unpack(arguments)) end
    for _, arguments in ipairs(removals) do call('HDEL', unpack(arguments)) end
  end
end
