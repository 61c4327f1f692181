-- Completes placeholders with what the loader found in both stores.
-- ARGV: the generation that was open at the start, then for each article: article, token,
--       page views collected by then, and its day_pv, past_pv, past_views and readers

-- Unseen articles are cached too, but only while the cache is small: anybody can make them up.
local MOST_WITH_UNSEEN = 20000

-- A total loses its token with the last write, so after a failure it is still a placeholder.
local state = current_state()
local lineage, open = state.lineage, state.open
for at = 2, #ARGV, 7 do
  local article = ARGV[at]
  local t = unpack_total(call('HGET', totals_key, article), lineage)
  if t and t.token == ARGV[at + 1] then
    t.token = false
    t.day_pv = t.day_pv - ARGV[at + 2] + ARGV[at + 3]
    t.past_pv, t.past_views = tonumber(ARGV[at + 4]), tonumber(ARGV[at + 5])
    local unseen = t.day_pv + t.past_pv + t.past_views == 0
    -- After a seal, the collected views may also be in what the loader read from Postgres.
    if open ~= ARGV[1] or (unseen and call('HLEN', totals_key) > MOST_WITH_UNSEEN) then
      forget_total(article)
    else
      if t.day_pv > 0 then
        local readers, loaded = readers_key(article), generation_key(open, 'loaded')
        call('SET', loaded, ARGV[at + 6], 'EX', 60)
        call('PFMERGE', readers, loaded)
        call('UNLINK', loaded)
        t.day_views = math.min(call('PFCOUNT', readers), t.day_pv)
      end
      store_total(article, t)
    end
  end
end
return 0
