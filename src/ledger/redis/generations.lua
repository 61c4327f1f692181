-- Lists the unsaved generations; with ARGV[1] = 1, seals the open one first.
-- Reply: {stamp, the lineage if the site is open,
--         {{generation, when it was opened, {{series, fields}...}, {writer, sequence...},
--           chunks of its journal, their bytes, entries in its list of ids}...}}

-- HDEL is allowed when Redis is full, and saving is what makes room.
if ARGV[1] == '1' then call('HDEL', state_key, 'open') end

local reply = {}
for position, generation in ipairs(unsaved_generations()) do
  local sizes = {}
  for _, series in ipairs(call('SMEMBERS', generation_key(generation, 'series'))) do
    if string.find(series, '^%d+%.%d+$') then
      sizes[#sizes + 1] = { series, call('HLEN', generation_key(generation, series)) }
    end
  end
  local opened = call('GET', generation_key(generation, 'opened')) or 0
  local marks = call('HGETALL', generation_key(generation, 'marks'))
  local chunks = call('LLEN', generation_key(generation, 'chunks'))
  local bytes = call('HGET', generation_key(generation, 'journal'), 'bytes') or 0
  local ids = call('LLEN', generation_key(generation, 'ids'))
  reply[position] = { generation, opened, sizes, marks, chunks, bytes, ids }
end
return { read_stamp(), current_state().lineage, reply }
