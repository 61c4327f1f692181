-- Applies one batch, wholly or not at all, and at most once. Lua has no rollback, so every check
-- comes before the first write.
--
-- ARGV: writer, sequence, now,
--       the number of retry ids, then for each: hash, expiry,
--       the number of claims, then for each: day, series, limit, member,
--       then for each series: name, sketches, has running totals, the number of fields,
--         and for each field: field, count, and for each sketch: the number of items, the items.
-- Reply: {outcome, positions of the ids or claims refused, running totals}

local MARK_SECONDS, CAPS_SECONDS = 7 * 86400, 2 * 86400
local argv, tonumber, unpack = ARGV, tonumber, unpack
local writer, sequence, now = argv[1], argv[2], tonumber(argv[3])

if (tonumber(call('GET', mark_key(writer))) or 0) >= tonumber(sequence) then
  return { 'repeated', {}, {} }
end

local refused = {}
local id_count, ids_at = tonumber(argv[4]), 5
local id_keys = {}
for i = 1, id_count do id_keys[i] = id_key(argv[ids_at + 2 * i - 2]) end
if id_count > 0 then
  for i, expiry in ipairs(call('MGET', unpack(id_keys))) do
    if expiry and tonumber(expiry) > now then refused[#refused + 1] = i - 1 end
  end
  if #refused > 0 then return { 'known_ids', refused, {} } end
end

local at = ids_at + 2 * id_count + 1
local admitted, used = {}, {}
for i = 1, tonumber(argv[at - 1]) do
  local key, series, member = caps_key(argv[at]), argv[at + 1], argv[at + 3]
  if call('HEXISTS', key, member) == 0 then
    local group = key .. ':' .. series
    used[group] = used[group] or tonumber(call('HGET', key, series)) or 0
    if used[group] < tonumber(argv[at + 2]) then
      used[group] = used[group] + 1
      admitted[#admitted + 1] = { key, series, member, used[group] }
    else
      refused[#refused + 1] = i - 1
    end
  end
  at = at + 4
end
if #refused > 0 then return { 'over_cap', refused, {} } end

-- A full Redis refuses this first write, and none after it.
call('SET', mark_key(writer), sequence, 'EX', MARK_SECONDS)
if not argv[at] then return { 'written', {}, {} } end
local lineage, generation = open_generation(now)
call('HSET', generation_key(generation, 'marks'), writer, sequence)

for i = 1, id_count do
  local expiry = argv[ids_at + 2 * i - 1]
  call('SET', id_keys[i], expiry, 'EX', math.max(expiry - now, 1))
end
local expiring = {}
for _, claim in ipairs(admitted) do
  call('HSET', claim[1], claim[3], '', claim[2], claim[4])
  expiring[claim[1]] = expiring[claim[1]] or call('EXPIRE', claim[1], CAPS_SECONDS)
end

local totals, days = {}, {}
local function update_total(field, count, first_item, last_item)
  local day, article = string.match(field, '^(%d+):(.*)$')
  days[day] = days[day] or call('SADD', generation_key(generation, 'days'), day)
  day = tonumber(day)
  local t = unpack_total(call('HGET', totals_key, article), lineage)
  if t and (day < t.day or (day > t.day and t.token)) then
    -- Only the newest day's readers are at hand, so the total has to be loaded again.
    forget_total(article)
    t = nil
  elseif t then
    local readers = readers_key(article)
    if day > t.day then
      t.past_pv, t.past_views = t.past_pv + t.day_pv, t.past_views + t.day_views
      t.day, t.day_pv, t.day_views = day, 0, 0
      call('UNLINK', readers)
    end
    -- An estimate that was held down to the day's page views can rise without a new reader.
    local held_down = t.day_views == t.day_pv
    t.day_pv = t.day_pv + count
    if call('PFADD', readers, unpack(argv, first_item, last_item)) == 1 or held_down then
      t.day_views = math.min(call('PFCOUNT', readers), t.day_pv)
    end
    store_total(article, t)
  end
  totals[#totals + 1] = total_reply(t)
end

local names = {}
while argv[at] do
  local counts, sketches, running = generation_key(generation, argv[at]), tonumber(argv[at + 1]), argv[at + 2] == '1'
  local prefixes = { sketch_prefix(counts, '1'), sketch_prefix(counts, '2') }
  names[#names + 1] = argv[at]
  at = at + 4
  for _ = 1, tonumber(argv[at - 1]) do
    local field, count = argv[at], argv[at + 1]
    call('HINCRBY', counts, field, count)
    at = at + 2
    for n = 1, sketches do
      local last = at + argv[at]
      call('PFADD', prefixes[n] .. field, unpack(argv, at + 1, last))
      if running then update_total(field, count, at + 1, last) end
      at = last + 1
    end
  end
end
call('SADD', generation_key(generation, 'series'), unpack(names))
return { 'written', {}, totals }
