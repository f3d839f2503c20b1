-- The classic layout's pointers: a string key for each name and external id.

local pointers = {}
do
  local staged = {}

  function pointers.owner(key)
    return read('GET', key)
  end

  function pointers.point(key, _, pointer)
    staged[#staged + 1] = { pointer and 'MSET' or 'DEL', key, pointer or nil }
  end

  function pointers.save()
    for _, command in ipairs(staged) do call(unpack(command)) end
  end
end
