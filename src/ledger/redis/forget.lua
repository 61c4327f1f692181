-- Removes caches, and keys that are no longer needed. ARGV[1] says which.

local forget = {}

function forget.epoch() end_epoch() end

function forget.caches()
  end_epoch()
  for _, clear in ipairs(hooks.clear_cache) do clear() end
end

function forget.caps(day) call('UNLINK', caps_key(day)) end

function forget.state() call('UNLINK', state_key) end

function forget.batch(lineage, writer, id) call('UNLINK', mark_key(lineage, writer), id_key('', id)) end

function forget.sketch(generation, series, number, field)
  call('UNLINK', sketch_prefix(generation_key(generation, series), number) .. field)
end

return forget[ARGV[1]](unpack(ARGV, 2)) or false
