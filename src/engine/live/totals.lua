-- Reads running totals. ARGV: the articles. Reply: {views, pv} or nil for each.

local lineage = current_state().lineage
local reply = call('HMGET', totals_key, unpack(ARGV))
for position = 1, #ARGV do
  local views, pv = figures_of(unpack_total(reply[position], lineage))
  reply[position] = views and { views, pv }
end
return reply
