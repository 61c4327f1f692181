-- Lists the unsaved generations; with ARGV[1] = 1, seals the open one first.
-- Reply: {stamp, {{generation, age in seconds, {{series, fields}...}, {writer, sequence...}}...}}

local stamp = server_stamp()
-- HDEL is allowed when Redis is full, and saving is what makes room.
if ARGV[1] == '1' then call('HDEL', state_key, 'open') end

local now, reply = call('TIME')[1], {}
for i, generation in ipairs(call('LRANGE', generations_key, 0, -1)) do
  local sizes = {}
  for n, series in ipairs(call('SMEMBERS', generation_key(generation, 'series'))) do
    sizes[n] = { series, call('HLEN', generation_key(generation, series)) }
  end
  local opened = call('GET', generation_key(generation, 'opened')) or now
  reply[i] = { generation, now - opened, sizes, call('HGETALL', generation_key(generation, 'marks')) }
end
return { stamp, reply }
