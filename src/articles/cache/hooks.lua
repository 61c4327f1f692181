-- The articles' part of the ledger's scripts: every write keeps the cached totals exact.

local HALF_DAY = 43200
-- Some Redis services take at most 3,999 arguments in a command.
local ARGUMENTS_AT_ONCE = 3000
local redis_call = redis.call

-- Sends the views of an alias to its article's running total. Their tallies stay under the alias.
local function follow_aliases(views)
  if call('HLEN', aliases_key) == 0 then return end
  local first_positions = {}
  for position, owner in ipairs(call('HMGET', aliases_key, unpack(views.keys))) do
    local article = owner or views.keys[position]
    first_positions[article] = first_positions[article] or position
    views.keys[position], views.firsts[position] = article, first_positions[article]
  end
end

-- Returns the packed running totals of the batch's articles, and adds their deletion to `writes`. They are put back
-- once the batch is written, so a failure can leave a total missing, but never wrong.
local function take_totals(generation, series, writes)
  local views = series.hook_input
  follow_aliases(views)
  local is_listed = {}
  for _, day in ipairs(views.buckets) do
    if not is_listed[day] then writes[#writes + 1] = { 'SADD', generation_key(generation, 'days'), day } end
    is_listed[day] = true
  end
  writes[#writes + 1] = { 'HDEL', totals_key, unpack(views.keys) }
  return call('HMGET', totals_key, unpack(views.keys))
end

-- Adds one day's views to a packed total, whose readers are in `key`. Returns the new total with its views and page
-- views, or false if the total must be loaded again. This runs for every view, so it allocates no table.
local function add_views(packed, current_lineage, key, view_day, count, ...)
  local lineage, token, day, day_pv, day_views, past_pv, past_views = cmsgpack.unpack(packed)
  if lineage ~= current_lineage then return false end
  -- Under other zone rules the same day has another start, less than half a day away.
  if view_day ~= day and math.abs(view_day - day) >= HALF_DAY then
    call('UNLINK', key)
    -- Only the newest day's readers are cached, and a total that is being loaded lacks even those.
    if view_day < day or token then return false end
    past_pv, past_views = past_pv + day_pv, past_views + day_views
    day, day_pv, day_views = view_day, 0, 0
  end
  -- An estimate that was capped at the day's page views can rise without a new reader.
  local held_down = day_views == day_pv
  day_pv = day_pv + count
  if redis_call('PFADD', key, ...) == 1 or held_down then
    day_views = redis_call('PFCOUNT', key)
    if day_views > day_pv then day_views = day_pv end
  end
  packed = pack_parts(lineage, token, day, day_pv, day_views, past_pv, past_views)
  if token then return packed end
  return packed, past_views + day_views, past_pv + day_pv
end

-- Stores the updated totals, and returns views and page views for each tally of the series. If an article has several
-- tallies, the figures of its last tally are final.
local function put_totals_back(lineage, series, totals)
  local articles, days, firsts = series.hook_input.keys, series.hook_input.buckets, series.hook_input.firsts
  local counts, items, ends = series.counts, series.sketches[1].items, series.sketches[1].ends
  local figures = {}
  for position = 1, #articles do
    -- An article with views of several days has one total, which stays at its first position.
    local first = firsts[position]
    local views, pv
    if totals[first] then
      totals[first], views, pv = add_views(totals[first], lineage, readers_key(articles[position]), days[position],
        counts[position], unpack(items, (ends[position - 1] or 0) + 1, ends[position]))
    end
    figures[2 * position - 1], figures[2 * position] = views or false, pv or false
  end
  local fields, length = {}, 0
  for position = 1, #articles do
    if totals[position] and firsts[position] == position then
      fields[length + 1], fields[length + 2], length = articles[position], totals[position], length + 2
    end
  end
  for first = 1, length, ARGUMENTS_AT_ONCE do
    call('HSET', totals_key, unpack(fields, first, math.min(first + ARGUMENTS_AT_ONCE - 1, length)))
  end
  return figures
end

local function forget_some_totals(cursor)
  local next_cursor, fields = unpack(call('HSCAN', totals_key, cursor, 'COUNT', 500))
  for position = 1, #fields, 2 do forget_total(fields[position]) end
  return next_cursor
end

hooks.write[SERIES] = { before = take_totals, after = put_totals_back }
table.insert(hooks.clear_cache, forget_some_totals)
table.insert(hooks.generation_keys, 'days')
table.insert(hooks.site_keys, aliases_key)
table.insert(hooks.site_keys, alias_lists_key)
