-- Removes caches, and keys that are no longer needed. ARGV[1] says which.

local forget = {}

function forget.epoch() end_epoch() end

-- Empties the caches from this one on, until one has more left. Reply: {that cache, its cursor}, or nil at the end.
function forget.caches(first, cursor)
  end_epoch()
  for cache = tonumber(first), #hooks.clear_cache do
    cursor = hooks.clear_cache[cache](cursor)
    if cursor ~= '0' then return { cache, cursor } end
  end
end

function forget.caps(day) call('UNLINK', caps_key(day)) end

function forget.state()
  for _, key in ipairs(hooks.site_keys) do call('UNLINK', key) end
  call('UNLINK', state_key)
end

function forget.batch(lineage, writer, id) call('UNLINK', mark_key(lineage, writer), id_key('', id)) end

function forget.sketch(generation, series, number, field)
  call('UNLINK', sketch_prefix(generation_key(generation, series), number) .. field)
end

return forget[ARGV[1]](unpack(ARGV, 2)) or false
