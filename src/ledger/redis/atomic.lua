-- Runs in every script after prelude.lua, and makes a list of writes all or nothing.
--
-- Redis cannot roll a script back, so a failed one is rolled forward. A script reads all that it
-- needs, lists its writes, and gives them to `commit`. If one of them fails, it and the rest are kept
-- in the state. Every later script must finish those before it does anything else, and fails for as
-- long as it cannot. So nothing reads, saves or repeats half of a list.

local redis_pcall, type, unpack = redis.pcall, type, unpack

-- Redis's own errors name neither the command nor its key. A key may hold any bytes.
local function describe(command, key, cause)
  local place = string.gsub(string.sub(key or '', 1, 200), '[^ -~]', '?')
  return 'the command `' .. command .. ' ' .. place .. '` fails in a script (' .. cause .. ')'
end

-- Gives the reply, or nil and why there is none.
local function try(command, ...)
  local reply = redis_pcall(command, ...)
  if type(reply) == 'table' and reply.err then return nil, describe(command, (...), reply.err) end
  return reply
end

local function call(...)
  local reply, failure = try(...)
  if failure then error(failure, 0) end
  return reply
end

-- A write is a command and its arguments. One that also has `fields` stands for a command for each
-- field, which spares Lua a table for each, and `done` says how many of those have been written, if any:
--
--   with `values`   COMMAND KEY FIELD VALUE
--   with `items`    COMMAND KEYFIELD ITEM..., where `ends` has the position of each field's last item
--
-- Gives the failure, if there is one.
local function try_write(write)
  local command, key, fields = write[1], write[2], write.fields
  if not fields then
    local reply = redis_pcall(unpack(write))
    return type(reply) == 'table' and reply.err and describe(command, key, reply.err)
  end
  local values, items, ends = write.values, write.items, write.ends
  for position = (write.done or 0) + 1, #fields do
    local reply
    if values then
      reply = redis_pcall(command, key, fields[position], values[position])
    else
      reply = redis_pcall(command, key .. fields[position], unpack(items, (ends[position - 1] or 0) + 1, ends[position]))
    end
    if type(reply) == 'table' and reply.err then
      write.done = position - 1
      return describe(command, values and key or key .. fields[position], reply.err)
    end
  end
end

local function write_all(writes)
  -- A full Redis refuses this first write and none after it. Since nothing else runs during a
  -- script, it also shows that the same field can be written below.
  call('HSET', state_key, 'unfinished', '')
  for position = 1, #writes do
    local failure = try_write(writes[position])
    if failure then
      local rest = {}
      for later = position, #writes do rest[#rest + 1] = writes[later] end
      call('HSET', state_key, 'unfinished', cmsgpack.pack(rest))
      error(failure, 0)
    end
  end
end

-- Fails if the user's ACL denies any of the writes, which Redis can tell from 7.0 on. No write is then left unfinished,
-- so reads go on.
local function refuse_denied(writes)
  local may_run = rawget(redis, 'acl_check_cmd')
  if not may_run then return end
  local allowed = {}
  for position = 1, #writes do
    local write = writes[position]
    if not allowed[write[1]] then
      local command, key = write[1], write[2]
      -- The command and its key decide, so the rest of a long write need not be copied.
      local example = write.fields and { command, key, '0', '0' } or write
      local exists, is_allowed = pcall(may_run, unpack(example, 1, math.min(#example, 4)))
      if not (exists and is_allowed) then error(describe(command, key, 'this user may not run it'), 0) end
      allowed[command] = true
    end
  end
end

local function commit(writes)
  refuse_denied(writes)
  write_all(writes)
end

-- The site's state, after finishing any writes that an earlier script left unfinished.
local function read_state()
  local server, lineage, number, open, ids, zone, fence, unfinished =
    unpack(call('HMGET', state_key, 'server', 'lineage', 'number', 'open', 'ids', 'zone', 'fence_at', 'unfinished'))
  if not unfinished or unfinished == '' then
    return { server = server, lineage = lineage, number = number, open = open, ids = ids, zone = zone, fence = fence }
  end
  -- A full Redis refuses a script's first write unless that is a removal, and allows all later ones. Without a removal
  -- here, the unfinished writes would keep a save from making room. Sealing the open generation is a removal that does
  -- no harm.
  try('HDEL', state_key, 'open')
  write_all(cmsgpack.unpack(unfinished))
  return read_state()
end

local stored_state = read_state()

