-- Messages between replicas, for when one of them cannot reach Postgres. ARGV[1] says which step.

local NOTICE_SECONDS = 7 * 86400
local step = {}

local function tick_of(notice) return tonumber(string.match(notice, '^%d+')) end

-- Keeps the newest notice about each subject, such as a site or a key. A tick is the catalog's version number. The
-- empty subject holds the latest tick, so that a poll reads one field.
function step.announce(tick, ...)
  local notices = { '', '', ... }
  -- A full Redis refuses a script's first write unless that is a removal, and allows all later ones.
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

function step.request_registration(replica, text)
  call('HSET', replicas_key, replica, text)
  return call('EXPIRE', replicas_key, NOTICE_SECONDS)
end

-- Reply: the text of each replica that has asked to be registered since the last call.
function step.take_registrations()
  local all, reply = call('HGETALL', replicas_key), {}
  for position = 2, #all, 2 do reply[#reply + 1] = all[position] end
  if #all > 0 then call('UNLINK', replicas_key) end
  return reply
end

return step[ARGV[1]](unpack(ARGV, 2))
