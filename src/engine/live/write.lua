-- Applies one batch, wholly or not at all, and at most once.
--
-- ARGV[1] is the batch in MessagePack, as write.rs packs it.
-- Reply: {outcome, positions of the ids or claims refused, running totals, the generation if it is new}

local DAY = 86400
local HALF_DAY, MARK_SECONDS, CAPS_SECONDS = DAY / 2, 7 * DAY, 2 * DAY
local batch = cmsgpack.unpack(ARGV[1])
local writes = {}

local function known_ids()
  local keys, known = {}, {}
  for position, id in ipairs(batch.ids) do keys[position] = id_key(id.hash) end
  if #keys == 0 then return known end
  for position, expires in ipairs(call('MGET', unpack(keys))) do
    if expires and tonumber(expires) > batch.ids_expired_by then known[#known + 1] = position - 1 end
  end
  return known
end

-- Lists the writes that admit the claims for which there is room, and gives the others.
local function claims_over_cap()
  local refused, used, expiring = {}, {}, {}
  for position, claim in ipairs(batch.claims) do
    local key = caps_key(claim.day)
    if call('HEXISTS', key, claim.member) == 0 then
      local group = key .. ':' .. claim.series
      used[group] = used[group] or tonumber(call('HGET', key, claim.series)) or 0
      if used[group] < claim.limit then
        used[group] = used[group] + 1
        writes[#writes + 1] = { 'HSET', key, claim.member, '', claim.series, used[group] }
        if not expiring[key] then writes[#writes + 1] = { 'EXPIRE', key, CAPS_SECONDS } end
        expiring[key] = true
      else
        refused[#refused + 1] = position - 1
      end
    end
  end
  return refused
end

local function list_tallies(generation, series)
  local counts = generation_key(generation, series.name)
  writes[#writes + 1] = { 'HINCRBY', counts, fields = series.fields, values = series.counts, done = 0 }
  for number, sketches in ipairs(series.sketches) do
    local key_start, fields, last = sketch_prefix(counts, number), series.fields, #writes
    for position = 1, #fields do
      writes[last + position] = { 'PFADD', key_start .. fields[position], unpack(sketches[position]) }
    end
  end
end

-- Reads the running totals of the batch's articles, and lists their removal. They are put back once
-- the batch is in, so a failure at any point leaves one missing and never wrong.
local function take_totals(state, series, views, totals)
  local articles, days = {}, {}
  for position, field in ipairs(series.fields) do
    local count, readers = series.counts[position], series.sketches[1][position]
    local day, article = string.match(field, '^(%d+):(.*)$')
    views[position] = { article = article, day = tonumber(day), count = count, readers = readers }
    articles[position] = article
    if not days[day] then writes[#writes + 1] = { 'SADD', generation_key(state.open, 'days'), day } end
    days[day] = true
  end
  for position, packed in ipairs(call('HMGET', totals_key, unpack(articles))) do
    totals[articles[position]] = unpack_total(packed, state.lineage)
  end
  writes[#writes + 1] = { 'HDEL', totals_key, unpack(articles) }
end

-- The total with these views, or nil if it has to be loaded again.
local function with_views(t, view)
  local readers = readers_key(view.article)
  -- Under other zone rules the same day has another start, less than half a day away.
  local day = math.abs(view.day - t.day) < HALF_DAY and t.day or view.day
  -- Only the newest day's readers are at hand.
  if day < t.day or (day > t.day and t.token) then
    call('UNLINK', readers)
    return nil
  end
  if day > t.day then
    t.past_pv, t.past_views = t.past_pv + t.day_pv, t.past_views + t.day_views
    t.day, t.day_pv, t.day_views = day, 0, 0
    call('UNLINK', readers)
  end
  -- An estimate that was held down to the day's page views can rise without a new reader.
  local held_down = t.day_views == t.day_pv
  t.day_pv = t.day_pv + view.count
  if call('PFADD', readers, unpack(view.readers)) == 1 or held_down then
    t.day_views = math.min(call('PFCOUNT', readers), t.day_pv)
  end
  return t
end

-- Gives the total of each view's article. One article may have views of several days.
local function put_totals_back(views, totals)
  for _, view in ipairs(views) do
    totals[view.article] = totals[view.article] and with_views(totals[view.article], view)
  end
  local replies = {}
  for position, view in ipairs(views) do
    local t = totals[view.article]
    if t then store_total(view.article, t) end
    replies[position] = total_reply(t)
  end
  return replies
end

if (tonumber(call('GET', mark_key(batch.writer))) or 0) >= tonumber(batch.sequence) then
  return { 'written', {}, {}, false }
end

if stored_state.zone and stored_state.zone ~= batch.zone then
  if batch.purpose == 'live' then error('TRYAGAIN the time zone of the site is changing', 0) end
  writes[#writes + 1] = { 'HSET', state_key, 'zone', batch.zone }
end

local refused = known_ids()
if #refused > 0 then return { 'known_ids', refused, {}, false } end
refused = claims_over_cap()
if #refused > 0 then return { 'over_cap', refused, {}, false } end

local state = with_open_generation(current_state(), batch.now, writes)
local names, views, totals = {}, {}, {}
for position, series in ipairs(batch.series) do
  names[position] = series.name
  list_tallies(state.open, series)
  if series.has_totals then take_totals(state, series, views, totals) end
end
writes[#writes + 1] = { 'SADD', generation_key(state.open, 'series'), unpack(names) }
for _, id in ipairs(batch.ids) do
  writes[#writes + 1] = { 'SET', id_key(id.hash), id.expires, 'EX', math.max(id.expires - batch.now, 1) }
end
writes[#writes + 1] = { 'HSET', generation_key(state.open, 'marks'), batch.writer, batch.sequence }
writes[#writes + 1] = { 'SET', mark_key(batch.writer), batch.sequence, 'EX', MARK_SECONDS }

if batch.purpose == 'probe' then
  refuse_denied(writes)
  commit({})
  return { 'written', {}, {}, false }
end

commit(writes)
local is_cached, replies = pcall(put_totals_back, views, totals)
return { 'written', {}, is_cached and replies or {}, state.is_new and state.open or false }
