-- Reads all unsaved traffic, for a site's lifetime figures.
-- ARGV: traffic's series, a random token, the most hours to read
-- Reply: nil if there are more, else {the epoch or nil, {{generation, count, sketch of visitors}...}}
--
-- The epoch stays the same for as long as the saved traffic does, but for generations that are still
-- listed. Whatever else changes that traffic removes the epoch. Release 0.1.0 does not, so there is
-- one only while that release cannot save: when a journal comes before any traffic that has none.

local series, token, most_hours = ARGV[1], ARGV[2], tonumber(ARGV[3])
local stamp = server_stamp()
local hours, starts_with_journal = {}, nil
for _, generation in ipairs(unsaved_generations()) do
  local counts = generation_key(generation, series)
  if #hours + call('HLEN', counts) > most_hours then return false end
  local fields = call('HGETALL', counts)
  if #fields > 0 and starts_with_journal == nil then
    starts_with_journal = call('LLEN', generation_key(generation, 'chunks')) > 0
  end
  for position = 1, #fields, 2 do
    local visitors = call('GET', sketch_prefix(counts, 1) .. fields[position])
    hours[#hours + 1] = { generation, fields[position + 1], visitors }
  end
end

local epoch = call('HGET', state_key, 'epoch')
if not epoch and starts_with_journal and try('HSET', state_key, 'epoch', token) then epoch = token end
return { epoch and stamp .. epoch, hours }
