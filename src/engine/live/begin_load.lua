-- Starts to load running totals: reads what Redis has of each article, and leaves a placeholder
-- that collects the views which arrive until finish_load.lua.
-- ARGV: the articles' series, today, a random token, now, the articles
-- Reply: {open generation, whether it is new,
--         {{token, day, page views collected, {{generation, day, count, sketch}...}}...}}

local series, today, token, now = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4]
local articles = { unpack(ARGV, 5) }
local state = current_state()
-- A full Redis takes no placeholder, but the figures can still be read.
local writable = try('HSET', state_key, 'unfinished', '')
if writable and not state.open then
  local writes = {}
  state = with_open_generation(state, now, writes)
  commit(writes)
end

local viewed_days, reply = unsaved_days_of_views(series), {}
for position, article in ipairs(articles) do
  local unsaved = {}
  for _, viewed in ipairs(viewed_days) do
    local field = viewed.day .. ':' .. article
    local count = call('HGET', viewed.counts, field)
    local sketch = count and call('GET', sketch_prefix(viewed.counts, 1) .. field)
    if sketch then unsaved[#unsaved + 1] = { viewed.generation, viewed.day, count, sketch } end
  end
  local total = unpack_total(call('HGET', totals_key, article), state.lineage)
  if writable and not total then
    total = { lineage = state.lineage, token = token, day = today, day_pv = 0, day_views = 0, past_pv = 0, past_views = 0 }
    forget_total(article)
    store_total(article, total)
  end
  reply[position] = total and { total.token or '', total.day, total.day_pv, unsaved } or { '', today, 0, unsaved }
end
return { state.open or '', state.is_new and 1 or 0, reply }
