-- Reads running totals. ARGV: the articles. Reply: {views, pv} or nil for each.

local lineage = current_state().lineage
local reply = call('HMGET', totals_key, unpack(ARGV))
for position = 1, #ARGV do
  local article = not reply[position] and call('HGET', aliases_key, ARGV[position])
  local total = unpack_total(article and call('HGET', totals_key, article) or reply[position], lineage)
  local is_finished = total and not total.token
  reply[position] = is_finished and { total.past_views + total.day_views, total.past_pv + total.day_pv } or false
end
return reply
