std = 'lua51'
max_line_length = 120
read_globals = { 'redis', 'struct', 'KEYS', 'ARGV' }

-- A script is several files end to end (see script.rs), so one file's top-level locals are the next
-- one's globals, and may look unused in their own.
local prelude = {
  'NEVER', 'call', 'call_with', 'cells_of', 'id_above', 'now_ms', 'pack', 'read', 'read_fields', 'refuse',
  'refuse_any', 'sorts_before', 'sub', 'take_argument', 'take_key', 'take_keys', 'take_texts', 'unpack_bytes',
  'wrong_type',
}
local parts = {
  'ATTEMPT', 'NAME_LENGTH_AT', 'ORIGIN_BYTES', 'ROW', 'events', 'in_full', 'index', 'index_place', 'journal', 'marker',
  'new_index', 'pointers', 'rows', 'shard',
}
local shared, unused = {}, {}
for _, names in ipairs({ prelude, parts }) do
  for _, name in ipairs(names) do
    shared[#shared + 1] = name
    unused[#unused + 1] = '[23][134]1/' .. name
  end
end
files['src/store/redis'] = { read_globals = shared, ignore = unused }
