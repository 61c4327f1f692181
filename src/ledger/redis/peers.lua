-- What replicas tell each other past Postgres, from which any of them may be cut off. ARGV[1] says which step.

local NOTICE_SECONDS = 7 * 86400
local step = {}

local function tick_of(notice) return tonumber(string.match(notice, '^%d+')) end

-- Keeps the newest notice about each subject. The one about no subject has the tick of the newest of all.
function step.announce(tick, ...)
  local notices = { '', '', ... }
  -- A full Redis allows a removal, and after that any write.
  call('HDEL', notices_key, 'absent')
  for position = 1, #notices, 2 do
    local known = call('HGET', notices_key, notices[position])
    if not known or tick_of(known) < tonumber(tick) then
      call('HSET', notices_key, notices[position], tick .. ' ' .. notices[position + 1])
    end
  end
  return call('EXPIRE', notices_key, NOTICE_SECONDS)
end

-- Reply: {{subject, text}...} of the notices after that tick.
function step.notices(tick)
  if tick_of(call('HGET', notices_key, '') or '0') <= tonumber(tick) then return {} end
  local all, reply = call('HGETALL', notices_key), {}
  for position = 1, #all, 2 do
    local notice = all[position + 1]
    if tick_of(notice) > tonumber(tick) then reply[#reply + 1] = { all[position], string.match(notice, ' (.*)$') } end
  end
  return reply
end

function step.introduce(replica, text)
  call('HSET', replicas_key, replica, text)
  return call('EXPIRE', replicas_key, NOTICE_SECONDS)
end

-- Reply: the text of each replica that has introduced itself since the last call.
function step.take_introductions()
  local all, reply = call('HGETALL', replicas_key), {}
  for position = 2, #all, 2 do reply[#reply + 1] = all[position] end
  if #all > 0 then call('UNLINK', replicas_key) end
  return reply
end

return step[ARGV[1]](unpack(ARGV, 2))
