-- Closes a site to writes, and opens it again on a new lineage. ARGV[1] says which step.
--
-- A full Redis refuses a script's first write unless that is a removal, so each step that writes begins with one.

local RETIRED_SECONDS = 7 * 86400
local step = {}

local function raise_fence(fence)
  if tonumber(fence) > tonumber(stored_state.fence or 0) then call('HSET', state_key, 'fence_at', fence) end
end

-- The newest generation of the state's lineage that has been saved and unlinked, or 0.
local function last_unlinked()
  local number = tonumber(stored_state.number or 0)
  for _, generation in ipairs(unsaved_generations()) do
    local lineage, listed = string.match(generation, '^(.*):(%d+)$')
    if lineage == stored_state.lineage then number = math.min(number, listed - 1) end
  end
  return number
end

-- Reply: {whether it is open, its lineage, the number of the last unlinked generation, its set of ids,
--         whether that set is pinned}
function step.look()
  local is_pinned = call('HEXISTS', state_key, 'ids_pinned')
  return { current_state().lineage and 1 or 0, stored_state.lineage, last_unlinked(), stored_state.ids, is_pinned }
end

-- Closes the site. Only the last caller can open the site again, and only on this server.
function step.close(token)
  call('HDEL', state_key, 'server')
  return call('HSET', state_key, 'closed_by', server_stamp() .. token)
end

-- The backup has its own retry ids, so even a pinned set is given up.
function step.close_for_restore(fence)
  step.close('')
  raise_fence(fence)
  return call('HDEL', state_key, 'ids_pinned')
end

-- Reply: whether it was opened.
function step.open(token, lineage, ids, fence, zone)
  local stamp = server_stamp()
  if call('HGET', state_key, 'closed_by') ~= stamp .. token then return 0 end
  call('HDEL', state_key, 'closed_by', 'open', 'epoch', 'ids_pinned')
  call('UNLINK', retired_key)
  raise_fence(fence)
  call('HSET', state_key, 'server', stamp, 'lineage', lineage, 'number', 0, 'ids', ids, 'zone', zone)
  return 1
end

-- From now on, refuses a batch whose writer has not seen the fence. A batch that timed out may still be on its way
-- while its events are answered `queued`, and must not arrive after a removal.
function step.fence(fence)
  call('HDEL', state_key, 'absent')
  raise_fence(fence)
  return 0
end

-- Tells writers that cannot ask Postgres what became of the site. `successor` is 0 if it was deleted.
function step.retire(successor)
  call('HDEL', state_key, 'server', 'closed_by')
  call('SET', retired_key, successor, 'EX', RETIRED_SECONDS)
  return 0
end

-- Reply: the last batch that the lineage has of each writer, or 0.
function step.marks(lineage, ...)
  local reply = {}
  for position, writer in ipairs({ ... }) do reply[position] = call('GET', mark_key(lineage, writer)) or 0 end
  return reply
end

return step[ARGV[1]](unpack(ARGV, 2))
