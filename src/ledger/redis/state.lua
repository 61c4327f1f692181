-- Runs in every script after atomic.lua: the open generation, and articles' running totals.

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

-- The unsaved generations, oldest first. Those of the state's lineage are found even if something has
-- removed the list, or else writes would go on into a generation that nothing reads or saves.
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

-- Tells every replica that the site's saved traffic is about to change, or has. See traffic.lua.
local function end_epoch()
  call('HDEL', state_key, 'epoch')
end

-- Each day for which a generation has views, with the key of that generation's counts of them.
local function unsaved_days_of_views(series)
  local days = {}
  for _, generation in ipairs(unsaved_generations()) do
    for _, day in ipairs(call('SMEMBERS', generation_key(generation, 'days'))) do
      days[#days + 1] = { generation = generation, day = day, counts = generation_key(generation, series) }
    end
  end
  return days
end

-- A running total is the sum of an article's past days and the figures of its newest day. While
-- it has a `token` it is being loaded, and holds only the views since that began.
local function unpack_total(packed, current_lineage)
  if not packed then return nil end
  local lineage, token, day, day_pv, day_views, past_pv, past_views = cmsgpack.unpack(packed)
  if lineage ~= current_lineage then return nil end
  return {
    lineage = lineage, token = token, day = day,
    day_pv = day_pv, day_views = day_views, past_pv = past_pv, past_views = past_views,
  }
end

-- These are the values in MessagePack, one after the other. `cmsgpack.pack` would make a string of
-- each, so for a finished total the bytes are spelt out: a string, false, and five doubles.
local function pack_parts(lineage, token, day, day_pv, day_views, past_pv, past_views)
  if token then return cmsgpack.pack(lineage, token, day, day_pv, day_views, past_pv, past_views) end
  local STRING, FALSE, DOUBLE = 0xd9, 0xc2, 0xcb
  return struct.pack('>BBc0BBdBdBdBdBd', STRING, #lineage, lineage, FALSE,
    DOUBLE, day, DOUBLE, day_pv, DOUBLE, day_views, DOUBLE, past_pv, DOUBLE, past_views)
end

local function store_total(article, total)
  call('HSET', totals_key, article,
    pack_parts(total.lineage, total.token, total.day, total.day_pv, total.day_views, total.past_pv, total.past_views))
end

local function each_alias(list) return string.gmatch(list, '[^%z]+') end

-- The total goes first. Without it the rest is never used, so a failure in between is harmless.
local function forget_total(article)
  call('HDEL', totals_key, article)
  call('UNLINK', readers_key(article))
  local list = call('HGET', alias_lists_key, article)
  if not list then return end
  for alias in each_alias(list) do
    if call('HGET', aliases_key, alias) == article then call('HDEL', aliases_key, alias) end
  end
  call('HDEL', alias_lists_key, article)
end

