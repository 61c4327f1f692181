-- Runs in every script after atomic.lua: whether the site is open, and its generations.

-- The replication id is new after every restart and every promotion, which are the ways in which
-- Redis can go back in time.
local function server_stamp()
  local info = call('INFO', 'replication')
  if not string.find(info, 'role:master', 1, true) then error('READONLY this server is a replica', 0) end
  local _, label_end = string.find(info, 'master_replid:', 1, true)
  if not label_end then error('`INFO replication` shows no master_replid', 0) end
  return string.sub(info, label_end + 1, label_end + 40)
end

-- Changes whenever a position in a list or a cursor may have lost its meaning.
local function read_stamp() return server_stamp() .. (stored_state.lineage or '') end

-- The state, which has no lineage while the site is closed. It is closed on any server but the one on which
-- it was opened, and so after a restart or a promotion, and also once its keys are gone.
local function current_state()
  if stored_state.server == server_stamp() then return stored_state end
  return { lineage = false, open = false }
end

-- The state of an open site, with an open generation. If that is a new one, `writes` gets what opens it.
local function with_open_generation(state, now, writes)
  if state.open then return state end
  local number = state.number + 1
  local open = state.lineage .. ':' .. number
  writes[#writes + 1] = { 'RPUSH', generations_key, open }
  writes[#writes + 1] = { 'SET', generation_key(open, 'opened'), now }
  writes[#writes + 1] = { 'HSET', state_key, 'number', number, 'open', open }
  return { lineage = state.lineage, number = number, open = open, is_new = true }
end

-- The unsaved generations, oldest first. The current lineage's generations are found even if something has deleted
-- the list. Otherwise writes would go on into a generation that nothing reads or saves.
local function unsaved_generations()
  local generations = call('LRANGE', generations_key, 0, -1)
  if not stored_state.lineage then return generations end
  local positions = {}
  for position, generation in ipairs(generations) do positions[generation] = position end
  -- From the newest back, each missing one goes just before the one that followed it.
  local next_position = #generations + 1
  for number = tonumber(stored_state.number), 1, -1 do
    local generation = stored_state.lineage .. ':' .. number
    if positions[generation] then
      next_position = positions[generation]
    elseif call('GET', generation_key(generation, 'opened')) then
      table.insert(generations, next_position, generation)
    else
      break
    end
  end
  return generations
end

-- The epoch is a random token. While it lasts, the tallies in Postgres change only by saves of generations that Redis
-- still lists. So a replica may cache what it has read from Postgres until the epoch ends.
local function end_epoch()
  call('HDEL', state_key, 'epoch')
end

