-- Reads the next entries of one of a generation's lists, few enough that Redis is never held up for long.
-- ARGV: stamp, generation, the position of the first chunk, the list's name
-- Reply: the chunks, of which there are none past the end

local CHUNKS_PER_CALL, ENOUGH_BYTES = 8, 256 * 1024

-- A position means nothing to another server.
if read_stamp() ~= ARGV[1] then error('TRYAGAIN Redis restarted or was emptied during a read', 0) end

local key, first = generation_key(ARGV[2], ARGV[4]), tonumber(ARGV[3])
local reply, bytes = {}, 0
repeat
  local from = first + #reply
  local chunks = call('LRANGE', key, from, from + CHUNKS_PER_CALL - 1)
  for _, chunk in ipairs(chunks) do
    reply[#reply + 1] = chunk
    bytes = bytes + #chunk
    if bytes >= ENOUGH_BYTES then return reply end
  end
until #chunks < CHUNKS_PER_CALL
return reply
