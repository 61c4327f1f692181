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

local function write_all(writes)
  -- A full Redis refuses this first write and none after it. Since nothing else runs during a
  -- script, it also shows that the same field can be written below.
  call('HSET', state_key, 'unfinished', '')
  for position = 1, #writes do
    local _, failure = try(unpack(writes[position]))
    if failure then
      local rest = {}
      for later = position, #writes do rest[#rest + 1] = writes[later] end
      call('HSET', state_key, 'unfinished', cmsgpack.pack(rest))
      error(failure, 0)
    end
  end
end

-- From 7.0 on Redis tells beforehand what it would deny. Nothing is then begun, and reads go on.
local function refuse_denied(writes)
  local may_run = rawget(redis, 'acl_check_cmd')
  if not may_run then return end
  local allowed = {}
  for position = 1, #writes do
    local command, key = writes[position][1], writes[position][2]
    if not allowed[command] then
      local exists, is_allowed = pcall(may_run, unpack(writes[position]))
      if not (exists and is_allowed) then error(describe(command, key, 'this user may not run it'), 0) end
      allowed[command] = true
    end
  end
end

-- Each write is a command and its arguments.
local function commit(writes)
  refuse_denied(writes)
  write_all(writes)
end

local function read_state()
  local stamp, lineage, number, open, zone, unfinished =
    unpack(call('HMGET', state_key, 'stamp', 'lineage', 'number', 'open', 'zone', 'unfinished'))
  if not unfinished or unfinished == '' then
    return { stamp = stamp, lineage = lineage, number = number, open = open, zone = zone }
  end
  -- A full Redis allows a removal, and after that any write. Else these would keep a save from
  -- making room. Sealing the open generation is a removal that does no harm.
  try('HDEL', state_key, 'open')
  write_all(cmsgpack.unpack(unfinished))
  return read_state()
end

local stored_state = read_state()

