-- The packed layout's name pointers: fields of small hashes.

local names = {}
do
  local sets, removals = {}, {}

  function names.owner(key, name)
    return read('HGET', key, name)
  end

  function names.point(key, name, pointer)
    local staged = pointer and sets or removals
    staged[#staged + 1] = { key, name, pointer or nil }
  end

  -- Removals come last: a key that is emptied cannot be touched again while its slot is moving.
  function names.save()
    for _, arguments in ipairs(sets) do call('HSET', unpack(arguments)) end
    for _, arguments in ipairs(removals) do call('HDEL', unpack(arguments)) end
  end
end
