-- Reads all unsaved traffic, for a site's lifetime figures.
-- ARGV: traffic's series, a random token, the most hours to read
-- Reply: nil if there are more, else {the lineage if the site is open, the epoch or nil,
--                                       {{generation, count, sketch of visitors}...}}

local series, token, most_hours = ARGV[1], ARGV[2], tonumber(ARGV[3])
local lineage, hours = current_state().lineage, {}
for _, generation in ipairs(unsaved_generations()) do
  local counts = generation_key(generation, series)
  if #hours + call('HLEN', counts) > most_hours then return false end
  local fields = call('HGETALL', counts)
  for position = 1, #fields, 2 do
    local visitors = call('GET', sketch_prefix(counts, 1) .. fields[position])
    hours[#hours + 1] = { generation, fields[position + 1], visitors }
  end
end

local epoch = lineage and call('HGET', state_key, 'epoch')
if lineage and not epoch and try('HSET', state_key, 'epoch', token) then epoch = token end
return { lineage, epoch, hours }
