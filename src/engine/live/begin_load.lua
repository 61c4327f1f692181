-- Starts to load running totals: reads what Redis has of each article, and leaves a placeholder
-- that collects the views which arrive until finish_load.lua.
-- ARGV: the articles' series, today, a random token, now, the articles
-- Reply: {open generation, whether it is new,
--         {{token, day, page views collected, {{generation, day, count, sketch}...}}...}}

local series, today = ARGV[1], tonumber(ARGV[2])
local state = current_state()
-- A full Redis takes no placeholder, but the figures can still be read.
local writable = try('HSET', state_key, 'unfinished', '')
if writable and not state.open then
  local writes = {}
  state = with_open_generation(state, ARGV[4], writes)
  commit(writes)
end
local lineage = state.lineage

local buckets = {}
for _, generation in ipairs(unsaved_generations()) do
  for _, day in ipairs(call('SMEMBERS', generation_key(generation, 'days'))) do
    buckets[#buckets + 1] = { generation, day, generation_key(generation, series) }
  end
end

local reply = {}
for i = 5, #ARGV do
  local article, live = ARGV[i], {}
  for _, bucket in ipairs(buckets) do
    local field = bucket[2] .. ':' .. article
    local count = call('HGET', bucket[3], field)
    local sketch = count and call('GET', sketch_prefix(bucket[3], 1) .. field)
    if sketch then live[#live + 1] = { bucket[1], bucket[2], count, sketch } end
  end
  local t = unpack_total(call('HGET', totals_key, article), lineage)
  if writable and not t then
    t = { lineage = lineage, token = ARGV[3], day = today, day_pv = 0, day_views = 0, past_pv = 0, past_views = 0 }
    forget_total(article)
    store_total(article, t)
  end
  reply[i - 4] = { t and t.token or '', t and t.day or today, t and t.day_pv or 0, live }
end
return { state.open or '', state.is_new and 1 or 0, reply }
