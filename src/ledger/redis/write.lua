-- Applies one batch, wholly or not at all, and at most once.
--
-- ARGV[1] is the batch in MessagePack, as write.rs packs it.
-- The reply is one of:
--   {'closed', {the fence, the id that has taken the site's place if it is retired}}
--   {'fenced', {the lineage, and the fence that the batch must name}}
--   {'known_ids', {{its position, its value}...}}
--   {'over_cap', {{a refused claim's position, whether its room is full}...}}
--   {'written', {views and page views of each article, the generation if it is new, whether it is full}}

local DAY = 86400
local HALF_DAY, MARK_SECONDS, CAPS_SECONDS = DAY / 2, 7 * DAY, 2 * DAY
-- Some hosts of Redis take no more than 3,999.
local ARGUMENTS_AT_ONCE = 3000
local batch = cmsgpack.unpack(ARGV[1])
local writes = {}
local redis_call = redis.call

local function known_ids(set)
  local keys, known = {}, {}
  for position, id in ipairs(batch.ids) do keys[position] = id_key(set, id.hash) end
  if #keys == 0 then return known end
  for position, value in ipairs(call('MGET', unpack(keys))) do
    if value and tonumber(string.match(value, '^%-?%d+')) > batch.ids[position].expired_by then
      known[#known + 1] = { position - 1, value }
    end
  end
  return known
end

-- What this batch makes of each day's hash of caps, by its key.
local caps = {}

local function caps_of(day)
  local key = caps_key(day)
  caps[key] = caps[key] or { key = key, used = {}, admitted = {} }
  return caps[key]
end

local function is_full(day_caps, room)
  local used = day_caps.used[room.field] or tonumber(call('HGET', day_caps.key, room.field)) or 0
  day_caps.used[room.field] = used
  return used >= room.limit
end

local function admit(day_caps, claim, rooms)
  local is_first = next(day_caps.admitted) == nil
  day_caps.admitted[claim.member] = true
  local write = { 'HSET', day_caps.key, claim.member, '' }
  for _, room in ipairs(rooms) do
    day_caps.used[room.field] = day_caps.used[room.field] + claim.places
    write[#write + 1] = room.field
    write[#write + 1] = day_caps.used[room.field]
  end
  writes[#writes + 1] = write
  if is_first then writes[#writes + 1] = { 'EXPIRE', day_caps.key, CAPS_SECONDS } end
end

-- Lists the writes that admit the claims for which there is room, and gives the others.
local function claims_over_cap()
  local refused = {}
  for position, claim in ipairs(batch.claims) do
    local day_caps = caps_of(claim.day)
    if not day_caps.admitted[claim.member] and call('HEXISTS', day_caps.key, claim.member) == 0 then
      local room_is_full = is_full(day_caps, claim.room)
      -- A share is always counted, but binds only once the room is in danger: when half of it is used.
      local share_is_spent = claim.share and is_full(day_caps, claim.share)
        and 2 * day_caps.used[claim.room.field] >= claim.room.limit
      if not room_is_full and not share_is_spent then
        admit(day_caps, claim, { claim.room, claim.share or nil })
      elseif claim.reserve and not is_full(day_caps, claim.reserve) then
        admit(day_caps, claim, { claim.reserve })
      else
        refused[#refused + 1] = { position - 1, room_is_full and 1 or 0 }
      end
    end
  end
  return refused
end

-- Lists the writes that append the batch's records, and tells whether they fill the journal.
local function list_chunk(generation)
  local sizes = generation_key(generation, JOURNAL)
  local bytes = (tonumber(call('HGET', sizes, 'bytes')) or 0) + #batch.chunk
  writes[#writes + 1] = { 'RPUSH', generation_key(generation, 'chunks'), batch.chunk }
  writes[#writes + 1] = { 'HSET', sizes, 'bytes', bytes }
  return bytes >= batch.journal_limit
end

-- Lists the write that notes how large the batch's counts are, and tells whether they fill the generation.
local function list_magnitude(generation)
  local key = generation_key(generation, 'magnitude')
  local magnitude = (tonumber(call('GET', key)) or 0) + batch.magnitude
  writes[#writes + 1] = { 'SET', key, magnitude }
  return magnitude >= batch.magnitude_limit
end

local function list_tallies(generation, series)
  local counts = generation_key(generation, series.name)
  writes[#writes + 1] = { 'HINCRBY', counts, fields = series.fields, values = series.counts, done = 0 }
  for number, sketch in ipairs(series.sketches) do
    writes[#writes + 1] =
      { 'PFADD', sketch_prefix(counts, number), fields = series.fields, items = sketch.items, ends = sketch.ends, done = 0 }
  end
end

-- Has the views of another name go to its article's running total. Their tallies keep the name.
local function follow_aliases(views)
  if call('HLEN', aliases_key) == 0 then return end
  local first_positions = {}
  for position, owner in ipairs(call('HMGET', aliases_key, unpack(views.articles))) do
    local article = owner or views.articles[position]
    first_positions[article] = first_positions[article] or position
    views.articles[position], views.firsts[position] = article, first_positions[article]
  end
end

-- Gives the packed running totals of the batch's articles, and lists their removal. They are put back
-- once the batch is in, so a failure at any point leaves one missing and never wrong.
local function take_totals(generation, views)
  follow_aliases(views)
  local is_listed = {}
  for _, day in ipairs(views.days) do
    if not is_listed[day] then writes[#writes + 1] = { 'SADD', generation_key(generation, 'days'), day } end
    is_listed[day] = true
  end
  writes[#writes + 1] = { 'HDEL', totals_key, unpack(views.articles) }
  return call('HMGET', totals_key, unpack(views.articles))
end

-- Adds one day's views to a packed total, whose readers are in `key`. Gives the new one with its views
-- and page views, or false if it has to be loaded again. It runs for every view, and so makes no table.
local function add_views(packed, current_lineage, key, view_day, count, ...)
  local lineage, token, day, day_pv, day_views, past_pv, past_views = cmsgpack.unpack(packed)
  if lineage ~= current_lineage then return false end
  -- Under other zone rules the same day has another start, less than half a day away.
  if view_day ~= day and math.abs(view_day - day) >= HALF_DAY then
    call('UNLINK', key)
    -- Only the newest day's readers are at hand, and a total that is being loaded has not even those.
    if view_day < day or token then return false end
    past_pv, past_views = past_pv + day_pv, past_views + day_views
    day, day_pv, day_views = view_day, 0, 0
  end
  -- An estimate that was held down to the day's page views can rise without a new reader.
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

-- Gives two figures for each tally of the series. Those of an article's last tally hold.
local function put_totals_back(lineage, series, totals)
  local articles, days, firsts = series.views.articles, series.views.days, series.views.firsts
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

local NOTHING_NEW = { 'written', { {}, false, 0 } }

local state, fence = current_state(), stored_state.fence or '0'
if not state.lineage then return { 'closed', { fence, call('GET', retired_key) } } end
if batch.purpose ~= 'probe' and batch.lineage ~= state.lineage then return { 'fenced', { state.lineage, fence } } end

local mark, sequence = mark_key(state.lineage, batch.writer), tonumber(batch.sequence)
local last_sequence = tonumber(call('GET', mark)) or 0
if last_sequence >= sequence then return NOTHING_NEW end

if batch.purpose == 'live' and last_sequence < sequence - 1 then
  -- A mark stands for all batches before it, and Redis has lost some, though it has not restarted.
  call('HDEL', state_key, 'server')
  return { 'closed', { fence, false } }
end

if batch.purpose ~= 'probe' and tonumber(fence) > tonumber(batch.fence) then
  return { 'fenced', { state.lineage, fence } }
end

if stored_state.zone and stored_state.zone ~= batch.zone then
  if batch.purpose == 'live' then error('TRYAGAIN the time zone of the site is changing', 0) end
  writes[#writes + 1] = { 'HSET', state_key, 'zone', batch.zone }
end

local refused = known_ids(state.ids)
if #refused > 0 then return { 'known_ids', refused } end
refused = claims_over_cap()
if #refused > 0 then return { 'over_cap', refused } end

state = with_open_generation(state, batch.now, writes)
local names, viewed, totals = {}, nil, nil
for position, series in ipairs(batch.series) do names[position] = series.name end
if #names > 0 then writes[#writes + 1] = { 'SADD', generation_key(state.open, 'series'), unpack(names) } end
for _, series in ipairs(batch.series) do
  list_tallies(state.open, series)
  if series.views then viewed, totals = series, take_totals(state.open, series.views) end
end
local is_journal_full = batch.chunk ~= '' and list_chunk(state.open)
local is_full = batch.magnitude > 0 and list_magnitude(state.open) or is_journal_full
for _, id in ipairs(batch.ids) do
  writes[#writes + 1] = { 'SET', id_key(stored_state.ids, id.hash), id.value, 'EX', id.seconds }
end
if batch.kept_ids ~= '' then writes[#writes + 1] = { 'RPUSH', generation_key(state.open, 'ids'), batch.kept_ids } end
writes[#writes + 1] = { 'HSET', generation_key(state.open, 'marks'), batch.writer, batch.sequence }
writes[#writes + 1] = { 'SET', mark, batch.sequence, 'EX', MARK_SECONDS }
if is_full then writes[#writes + 1] = { 'HDEL', state_key, 'open' } end

if batch.purpose == 'probe' then
  refuse_denied(writes)
  commit({})
  return NOTHING_NEW
end

commit(writes)
local figures = {}
if viewed then
  local is_cached, result = pcall(put_totals_back, state.lineage, viewed, totals)
  if is_cached then figures = result end
end
return { 'written', { figures, state.is_new and state.open or false, is_full and 1 or 0 } }
