-- Converts a site's keys. ARGV[1] says which step.
--
-- A full Redis allows a removal, and after that any write, so each step that writes begins with one.

local step = {}

-- Release 0.2.0 listed this among the series of a generation that has a journal. It stays until that is converted.
local OLD_JOURNAL = 'journal'

-- Reply: {whether an old replica has written since this release opened the site, the generations with an old journal}
function step.convert_state()
  -- Only old releases write `stamp`.
  local is_old = call('HEXISTS', state_key, 'stamp') == 1
  if is_old then
    call('HDEL', state_key, 'fence')
    -- They kept retry ids in Redis alone, in the set whose name is empty.
    if not stored_state.ids then call('HSET', state_key, 'ids_pinned', 1) end
    call('HDEL', state_key, 'stamp')
  end
  local generations = {}
  for _, generation in ipairs(unsaved_generations()) do
    if call('SISMEMBER', generation_key(generation, 'series'), OLD_JOURNAL) == 1 then
      generations[#generations + 1] = generation
    end
  end
  return { is_old and stored_state.ids and 1 or 0, generations }
end

-- Old releases cached articles' totals in Redis, each with a sketch. Reply: the next cursor, which is 0 at the end.
function step.drop_totals(cursor)
  local next_cursor, fields = unpack(call('HSCAN', prefix .. 'totals', cursor, 'COUNT', 500))
  for i = 1, #fields, 2 do call('UNLINK', prefix .. 'readers:' .. fields[i]) end
  if next_cursor == '0' then call('UNLINK', prefix .. 'totals', prefix .. 'aliases', prefix .. 'alias_lists') end
  return next_cursor
end

function step.read_chunks(generation, first, count)
  return call('LRANGE', generation_key(generation, 'chunks'), first, first + count - 1)
end

-- Takes each chunk's position, its old bytes and its new ones. A Redis that has restarted may have other chunks there.
function step.replace_chunks(generation, ...)
  local key, arguments = generation_key(generation, 'chunks'), { ... }
  call('HDEL', state_key, 'absent')
  for i = 1, #arguments, 3 do
    if call('LINDEX', key, arguments[i]) == arguments[i + 1] then call('LSET', key, arguments[i], arguments[i + 2]) end
  end
  return 0
end

-- Fails on another server than the one whose chunks were converted.
function step.end_journal(generation, stamp)
  if server_stamp() ~= stamp then error('TRYAGAIN Redis restarted during an upgrade', 0) end
  return call('SREM', generation_key(generation, 'series'), OLD_JOURNAL)
end

function step.stamp() return server_stamp() end

return step[ARGV[1]](unpack(ARGV, 2))
