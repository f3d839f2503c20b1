-- The classic layout's name pointers: a string key for each name.

local names = {}
do
  local staged = {}

  function names.owner(key)
    return read('GET', key)
  end

  function names.point(key, _, pointer)
    staged[#staged + 1] = { pointer and 'MSET' or 'DEL', key, pointer or nil }
  end

  function names.save()
    for _, command in ipairs(staged) do call(unpack(command)) end
  end
end
