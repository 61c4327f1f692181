-- Applies one batch, wholly or not at all, and at most once.
--
-- ARGV[1] is the batch in MessagePack, as write.rs packs it. ARGV[2] is its part of the journal, which is apart because
-- Lua copies and hashes each string that it unpacks.
-- The reply is one of:
--   {'closed', {the fence, the id that has taken the site's place if it is retired}}
--   {'fenced', {the lineage, and the fence that the batch must name}}
--   {'sealed', 0}
--   {'known_ids', {{its position, its value}...}}
--   {'over_cap', {{a refused claim's position, whether its pool is full}...}}
--   {'written', {each write hook's reply, the generation, whether it is new, whether it is full}}

local DAY = 86400
local MARK_SECONDS, CAPS_SECONDS = 7 * DAY, 2 * DAY
local purpose, writer, lineage, sequence, known_fence, now, zone, only_generation, durable_ids, journal_limit,
  magnitude, magnitude_limit, ids, claims, all_series, hook_calls = unpack(cmsgpack.unpack(ARGV[1]))
local chunk, writes = ARGV[2], {}

-- The batch's retry ids that the set already has, each as its position and its stored value.
local function known_ids(set)
  local keys, known = {}, {}
  for position, id in ipairs(ids) do keys[position] = id_key(set, id.hash) end
  if #keys == 0 then return known end
  for position, value in ipairs(call('MGET', unpack(keys))) do
    if value and tonumber(string.match(value, '^%-?%d+')) > ids[position].expired_by then
      known[#known + 1] = { position - 1, value }
    end
  end
  return known
end

-- For each day's hash of caps, by its key: the slots used and the keys admitted, this batch's claims included.
local caps = {}

local function caps_of(day)
  local key = caps_key(day)
  caps[key] = caps[key] or { key = key, used = {}, admitted = {} }
  return caps[key]
end

local function is_full(day_caps, pool)
  local used = day_caps.used[pool.field] or tonumber(call('HGET', day_caps.key, pool.field)) or 0
  day_caps.used[pool.field] = used
  return used >= pool.limit
end

local function admit(day_caps, claim, pools)
  local is_first = next(day_caps.admitted) == nil
  day_caps.admitted[claim.key_hash] = true
  local write = { 'HSET', day_caps.key, claim.key_hash, '' }
  for _, pool in ipairs(pools) do
    day_caps.used[pool.field] = day_caps.used[pool.field] + claim.slots
    write[#write + 1] = pool.field
    write[#write + 1] = day_caps.used[pool.field]
  end
  writes[#writes + 1] = write
  if is_first then writes[#writes + 1] = { 'EXPIRE', day_caps.key, CAPS_SECONDS } end
end

-- Adds the writes that grant claims to the list, and gives the refused claims.
local function claims_over_cap()
  local refused = {}
  for position, claim in ipairs(claims) do
    local day_caps = caps_of(claim.day)
    if not day_caps.admitted[claim.key_hash] and call('HEXISTS', day_caps.key, claim.key_hash) == 0 then
      local pool_is_full = is_full(day_caps, claim.pool)
      -- A client's share is always counted, but is enforced only once half of the pool is used.
      local share_is_spent = claim.share and is_full(day_caps, claim.share)
        and 2 * day_caps.used[claim.pool.field] >= claim.pool.limit
      if not pool_is_full and not share_is_spent then
        admit(day_caps, claim, { claim.pool, claim.share or nil })
      elseif claim.reserve and not is_full(day_caps, claim.reserve) then
        admit(day_caps, claim, { claim.reserve })
      else
        refused[#refused + 1] = { position - 1, pool_is_full and 1 or 0 }
      end
    end
  end
  return refused
end

-- Lists the writes that append the batch's records, and tells whether they fill the journal.
local function list_chunk(generation)
  local sizes = generation_key(generation, 'journal')
  local bytes = (tonumber(call('HGET', sizes, 'bytes')) or 0) + #chunk
  writes[#writes + 1] = { 'RPUSH', generation_key(generation, 'chunks'), chunk }
  writes[#writes + 1] = { 'HSET', sizes, 'bytes', bytes }
  return bytes >= journal_limit
end

-- Lists the write that notes how large the batch's counts are, and tells whether they fill the generation.
local function list_magnitude(generation)
  local key = generation_key(generation, 'magnitude')
  local sum = (tonumber(call('GET', key)) or 0) + magnitude
  writes[#writes + 1] = { 'SET', key, sum }
  return sum >= magnitude_limit
end

local function list_tallies(generation, name, fields, values, ...)
  local counts = generation_key(generation, name)
  writes[#writes + 1] = { 'HINCRBY', counts, fields = fields, values = values }
  for number = 1, select('#', ...) / 2 do
    local items, ends = select(2 * number - 1, ...)
    if #items > 0 then
      writes[#writes + 1] = { 'PFADD', sketch_prefix(counts, number), fields = fields, items = items, ends = ends }
    end
  end
end

-- First come the checks, each of which may refuse the batch.
local NOTHING_NEW = { 'written', { {}, false, 0, 0 } }

local state, fence = current_state(), stored_state.fence or '0'
if not state.lineage then return { 'closed', { fence, call('GET', retired_key) } } end
if purpose ~= 'probe' and lineage ~= state.lineage then return { 'fenced', { state.lineage, fence } } end

local mark = mark_key(state.lineage, writer)
local last_sequence = tonumber(call('GET', mark)) or 0
if last_sequence >= tonumber(sequence) then return NOTHING_NEW end

if purpose == 'live' and last_sequence < sequence - 1 then
  -- A mark stands for all batches before it, and Redis has lost some, though it has not restarted.
  call('HDEL', state_key, 'server')
  return { 'closed', { fence, false } }
end

if purpose ~= 'probe' and tonumber(fence) > known_fence then
  return { 'fenced', { state.lineage, fence } }
end

if stored_state.zone and stored_state.zone ~= zone then
  if purpose == 'live' then error('TRYAGAIN the time zone of the site is changing', 0) end
  writes[#writes + 1] = { 'HSET', state_key, 'zone', zone }
end

if only_generation and only_generation ~= state.open then return { 'sealed', 0 } end

local refused = known_ids(state.ids)
if #refused > 0 then return { 'known_ids', refused } end
refused = claims_over_cap()
if #refused > 0 then return { 'over_cap', refused } end

-- The batch is accepted. Its writes are listed, and then committed together.
state = with_open_generation(state, now, writes)
local add_names, replies = { 'SADD', generation_key(state.open, 'series') }, {}
if #all_series > 0 then writes[#writes + 1] = add_names end
for position, series in ipairs(all_series) do
  add_names[position + 2] = series[1]
  list_tallies(state.open, unpack(series))
end
for position, arguments in ipairs(hook_calls) do
  replies[position] = hooks.write[arguments[1]](state, writes, unpack(arguments, 2))
end
local is_journal_full = chunk ~= '' and list_chunk(state.open)
local is_full = magnitude > 0 and list_magnitude(state.open) or is_journal_full
for _, id in ipairs(ids) do
  writes[#writes + 1] = { 'SET', id_key(stored_state.ids, id.hash), id.value, 'EX', id.seconds }
end
if durable_ids ~= '' then writes[#writes + 1] = { 'RPUSH', generation_key(state.open, 'ids'), durable_ids } end
writes[#writes + 1] = { 'HSET', generation_key(state.open, 'marks'), writer, sequence }
writes[#writes + 1] = { 'SET', mark, sequence, 'EX', MARK_SECONDS }
if is_full then writes[#writes + 1] = { 'HDEL', state_key, 'open' } end

if purpose == 'probe' then
  refuse_denied(writes)
  commit({})
  return NOTHING_NEW
end

commit(writes)
return { 'written', { replies, state.open, state.is_new and 1 or 0, is_full and 1 or 0 } }
