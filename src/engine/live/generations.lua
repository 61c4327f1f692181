-- Lists the unsaved generations; with ARGV[1] = 1, seals the open one first.
-- Reply: {stamp, {{generation, when it was opened, {{series, fields}...}, {writer, sequence...}}...}}

local stamp = server_stamp()
-- HDEL is allowed when Redis is full, and saving is what makes room.
if ARGV[1] == '1' then call('HDEL', state_key, 'open') end

local reply = {}
for i, generation in ipairs(unsaved_generations()) do
  local sizes = {}
  for n, series in ipairs(call('SMEMBERS', generation_key(generation, 'series'))) do
    sizes[n] = { series, call('HLEN', generation_key(generation, series)) }
  end
  local opened = call('GET', generation_key(generation, 'opened')) or 0
  reply[i] = { generation, opened, sizes, call('HGETALL', generation_key(generation, 'marks')) }
end
return { stamp, reply }
