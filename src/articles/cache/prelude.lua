-- Runs in each of the articles' scripts after the ledger's prelude, and makes the names of their keys.
--
--   totals                   hash: article to its running total; a cache
--   readers:ARTICLE          HyperLogLog of the running total's newest day; a cache
--   aliases                  hash: another name to the article whose running total its views go to; a cache
--   alias_lists              hash: article to those names, with a NUL between them; a cache
--   g:GEN:days               set of the days on which the generation has views of articles

local totals_key = prefix .. 'totals'
local aliases_key = prefix .. 'aliases'
local alias_lists_key = prefix .. 'alias_lists'
local function readers_key(article) return prefix .. 'readers:' .. article end

-- Lists each generation and day that has views, with the key of that generation's counts.
local function unsaved_days_of_views(series)
  local days = {}
  for _, generation in ipairs(unsaved_generations()) do
    for _, day in ipairs(call('SMEMBERS', generation_key(generation, 'days'))) do
      days[#days + 1] = { generation = generation, day = day, counts = generation_key(generation, series) }
    end
  end
  return days
end

-- A running total is the sum of an article's past days and the figures of its newest day. While
-- it has a `token` it is being loaded, and holds only the views since the loading began.
local function unpack_total(packed, current_lineage)
  if not packed then return nil end
  local lineage, token, day, day_pv, day_views, past_pv, past_views = cmsgpack.unpack(packed)
  if lineage ~= current_lineage then return nil end
  return {
    lineage = lineage, token = token, day = day,
    day_pv = day_pv, day_views = day_views, past_pv = past_pv, past_views = past_views,
  }
end

-- Packs the values as consecutive MessagePack items. `cmsgpack.pack` would allocate a string for each, so a finished
-- total is packed by hand: a string, false, and five doubles.
local function pack_parts(lineage, token, day, day_pv, day_views, past_pv, past_views)
  if token then return cmsgpack.pack(lineage, token, day, day_pv, day_views, past_pv, past_views) end
  local STRING, FALSE, DOUBLE = 0xd9, 0xc2, 0xcb
  return struct.pack('>BBc0BBdBdBdBdBd', STRING, #lineage, lineage, FALSE,
    DOUBLE, day, DOUBLE, day_pv, DOUBLE, day_views, DOUBLE, past_pv, DOUBLE, past_views)
end

local function store_total(article, total)
  call('HSET', totals_key, article,
    pack_parts(total.lineage, total.token, total.day, total.day_pv, total.day_views, total.past_pv, total.past_views))
end

local function each_alias(list) return string.gmatch(list, '[^%z]+') end

-- The total is deleted first. Without it the other keys are never read, so a failure in between is harmless.
local function forget_total(article)
  call('HDEL', totals_key, article)
  call('UNLINK', readers_key(article))
  local list = call('HGET', alias_lists_key, article)
  if not list then return end
  for alias in each_alias(list) do
    if call('HGET', aliases_key, alias) == article then call('HDEL', aliases_key, alias) end
  end
  call('HDEL', alias_lists_key, article)
end

