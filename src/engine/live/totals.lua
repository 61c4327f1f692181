-- Reads running totals. ARGV: the articles. Reply: {views, pv} or nil for each.

local lineage = current_state().lineage
local reply = call('HMGET', totals_key, unpack(ARGV))
for i = 1, #ARGV do reply[i] = total_reply(unpack_total(reply[i], lineage)) end
return reply
