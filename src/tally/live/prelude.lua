-- Runs before every script, and is the only place where key names are made.
--
-- All of a site's keys start with `hm:{INSTALLATION.SITE}:`, so they share a cluster slot.
--
--   state                    hash: stamp, lineage, number, and the open generation if there is one
--   generations              list of unsaved generations, oldest first, each as LINEAGE:NUMBER
--   g:GEN:opened             when the generation was opened
--   g:GEN:marks              hash: each writer's last batch in it
--   g:GEN:series             set of the series in it, each as ID.STEP
--   g:GEN:SERIES             hash: BUCKET:KEY to its count
--   g:GEN:SERIES:N:FIELD     HyperLogLog of that field: visitors (N = 1) or addresses (N = 2)
--   g:GEN:days               set of the days for which it has article views
--   mark:WRITER              a writer's last batch; outlives its generation, then expires
--   id:HASH                  until when a retry id is a duplicate; expires
--   caps:DAY                 hash: the keys admitted that day, and their number by series; expires
--   totals                   hash: article to its running total; a cache
--   readers:ARTICLE          HyperLogLog of the running total's newest day; a cache
--
-- KEYS[2] never exists. While a slot moves, a cluster refuses calls that declare a missing key,
-- so no script can start and then fail halfway on a key that has already left.

local call = redis.call
local state_key = KEYS[1]
local prefix = string.sub(state_key, 1, -#'state' - 1)
local generations_key = prefix .. 'generations'
local totals_key = prefix .. 'totals'

local function generation_key(generation, name) return prefix .. 'g:' .. generation .. ':' .. name end
local function sketch_prefix(counts_key, n) return counts_key .. ':' .. n .. ':' end
local function mark_key(writer) return prefix .. 'mark:' .. writer end
local function id_key(hash) return prefix .. 'id:' .. hash end
local function caps_key(day) return prefix .. 'caps:' .. day end
local function readers_key(article) return prefix .. 'readers:' .. article end

-- The replication id is new after every restart and every promotion, which are the ways in which
-- Redis can go back in time.
local function server_stamp()
  local info = call('INFO', 'replication')
  if not string.find(info, 'role:master', 1, true) then error('this server is a replica') end
  local _, label_end = string.find(info, 'master_replid:', 1, true)
  return string.sub(info, label_end + 1, label_end + 40)
end

-- The lineage and the open generation, unless they come from before a restart or a promotion:
-- that generation may have been saved since, and whatever joined it would be ignored.
local function current_state()
  local stamp = server_stamp()
  local state = call('HMGET', state_key, 'stamp', 'lineage', 'open')
  if state[1] == stamp then return state[2], state[3], stamp end
  return false, false, stamp
end

local function open_generation(now)
  local lineage, open, stamp = current_state()
  if open then return lineage, open end
  if not lineage then
    local time = call('TIME')
    lineage = string.sub(redis.sha1hex(stamp .. prefix .. time[1] .. '.' .. time[2]), 1, 32)
    call('HSET', state_key, 'stamp', stamp, 'lineage', lineage, 'number', 0)
  end
  open = lineage .. ':' .. call('HINCRBY', state_key, 'number', 1)
  call('HSET', state_key, 'open', open)
  call('RPUSH', generations_key, open)
  call('SET', generation_key(open, 'opened'), now)
  return lineage, open
end

-- A running total is the sum of an article's past days and the figures of its newest day. While
-- it has a `token` it is being loaded, and holds only the views since that began.
local function unpack_total(packed, lineage)
  if not packed then return nil end
  local t = {}
  t.lineage, t.token, t.day, t.day_pv, t.day_views, t.past_pv, t.past_views = cmsgpack.unpack(packed)
  return t.lineage == lineage and t or nil
end

local function store_total(article, t)
  call('HSET', totals_key, article,
    cmsgpack.pack(t.lineage, t.token, t.day, t.day_pv, t.day_views, t.past_pv, t.past_views))
end

local function forget_total(article)
  call('HDEL', totals_key, article)
  call('UNLINK', readers_key(article))
end

local function total_reply(t)
  if not t or t.token then return false end
  return { t.past_views + t.day_views, t.past_pv + t.day_pv }
end

