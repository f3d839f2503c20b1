std = 'lua51'
max_line_length = 120
read_globals = { 'redis', 'struct', 'KEYS', 'ARGV' }

-- A script is several files end to end (see script.rs), so one file's top-level locals are the next
-- one's globals, and may look unused in their own.
local shared = {
  'NEVER', 'call', 'call_with', 'cells_of', 'id_above', 'ledger', 'new_index', 'now_ms', 'pack', 'read', 'refuse',
  'shard', 'sorts_before', 'sound', 'sub', 'take_argument', 'take_key', 'take_keys', 'try_read', 'unpack_bytes',
  'wrong_type',
}
files['src/store/redis'] = { read_globals = shared, globals = { 'layout' } }
files['src/store/redis/lua/prelude.lua'] = { ignore = { '211' } }
for _, part in ipairs({ 'lua/ledger', 'lua/shard', 'classic/layout', 'packed/layout' }) do
  files['src/store/redis/' .. part .. '.lua'] = { ignore = { '241/layout', '241/ledger', '241/shard' } }
end
