-- Starts to load running totals: reads what Redis has of each article, and leaves a placeholder
-- that collects the views which arrive until finish_load.lua.
-- ARGV: the articles' series, today, a random token, now, then each article and the list of its other names
-- Reply: {open generation, whether it is new,
--         {{token, day, page views collected, {{generation, day, count, sketch}...}}...}}

local series, today, token, now = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4]
local FIRST_ARTICLE = 5
local state = current_state()
-- A full Redis takes no placeholder, but the figures can still be read.
local writable = state.lineage and try('HSET', state_key, 'unfinished', '')
if writable and not state.open then
  local writes = {}
  state = with_open_generation(state, now, writes)
  commit(writes)
end

local viewed_days = unsaved_days_of_views(series)

local function add_unsaved(unsaved, name)
  for _, viewed in ipairs(viewed_days) do
    local field = viewed.day .. ':' .. name
    local count = call('HGET', viewed.counts, field)
    local sketch = count and call('GET', sketch_prefix(viewed.counts, 1) .. field)
    if sketch then unsaved[#unsaved + 1] = { viewed.generation, viewed.day, count, sketch } end
  end
end

-- Drops any total that uses this name. A name may lead to only one total, and a total that lost an alias would miss the
-- alias's views.
local function free(name)
  local owner = call('HGET', aliases_key, name)
  if owner then forget_total(owner) end
  forget_total(name)
end

local function store_placeholder(article, aliases)
  free(article)
  if aliases ~= '' then call('HSET', alias_lists_key, article, aliases) end
  for alias in each_alias(aliases) do
    free(alias)
    call('HSET', aliases_key, alias, article)
  end
  local total = { lineage = state.lineage, token = token, day = today, day_pv = 0, day_views = 0, past_pv = 0, past_views = 0 }
  store_total(article, total)
  return total
end

local reply = {}
for position = FIRST_ARTICLE, #ARGV, 2 do
  local article, aliases, unsaved = ARGV[position], ARGV[position + 1], {}
  add_unsaved(unsaved, article)
  for alias in each_alias(aliases) do add_unsaved(unsaved, alias) end
  local has_these_names = (call('HGET', alias_lists_key, article) or '') == aliases
  local total = has_these_names and unpack_total(call('HGET', totals_key, article), state.lineage)
  if writable and not total then total = store_placeholder(article, aliases) end
  reply[#reply + 1] = total and { total.token or '', total.day, total.day_pv, unsaved } or { '', today, 0, unsaved }
end
return { state.open or '', state.is_new and 1 or 0, reply }
