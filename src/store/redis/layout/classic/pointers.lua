-- The classic layout's pointers: a string key for each name and external id.

local pointers = {}
do
  local sets, removals = {}, {}

  function pointers.owner(key)
    return read('GET', key)
  end

  function pointers.point(key, _, pointer)
    if pointer then sets[#sets + 1], sets[#sets + 2] = key, pointer else removals[#removals + 1] = key end
  end

  function pointers.save()
    if #sets > 0 then call('MSET', unpack(sets)) end
    for _, key in ipairs(removals) do call('DEL', key) end
  end
end
