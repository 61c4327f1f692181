-- Completes placeholders with what the loader found in both stores.
-- ARGV: the generation that was open at the start, then for each article: article, token,
--       page views collected by then, and its day_pv, past_pv, past_views and readers

local ARGUMENTS_PER_ARTICLE = 7
local open_at_start = ARGV[1]
local state = current_state()

-- The token is removed by the last write, so after a failure the total is still a placeholder.
local function finish(article, token, collected, day_pv, past_pv, past_views, readers)
  local total = unpack_total(call('HGET', totals_key, article), state.lineage)
  if not total or total.token ~= token then return end
  total.token = false
  total.day_pv = total.day_pv - collected + day_pv
  total.past_pv, total.past_views = tonumber(past_pv), tonumber(past_views)
  local is_unseen = total.day_pv + total.past_pv + total.past_views == 0
  -- After a seal, the collected views may also be in what the loader read from Postgres.
  if state.open ~= open_at_start or is_unseen then return forget_total(article) end
  if total.day_pv > 0 then
    local key, loaded = readers_key(article), generation_key(state.open, 'loaded')
    call('SET', loaded, readers, 'EX', 60)
    call('PFMERGE', key, loaded)
    call('UNLINK', loaded)
    total.day_views = math.min(call('PFCOUNT', key), total.day_pv)
  end
  store_total(article, total)
end

for first = 2, #ARGV, ARGUMENTS_PER_ARTICLE do
  finish(unpack(ARGV, first, first + ARGUMENTS_PER_ARTICLE - 1))
end
return 0
