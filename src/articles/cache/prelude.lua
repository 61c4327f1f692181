-- Runs in each of the articles' scripts after the ledger's prelude, and keeps the site's change log.
--
-- The log lists every change to an article's total, in order, so that each replica can keep its cached totals exact.
-- Only replicas read the changes. A position is a number of bytes since the log began, and only the last two segments
-- are kept.
--
--   changes                  hash: the log's lineage and random id, the `segment` that is being written (0 or 1), the
--                            positions at which the `previous` one and that one `start`, and the log's `end`
--   changes:SEGMENT          the changes themselves; expires
--   g:GEN:days               set of the days on which the generation has views of articles

-- A replica may fall this far behind and keep its totals.
local SEGMENT_BYTES, SEGMENT_SECONDS = 1024 * 1024, 300
local SEGMENT_TTL = 3600

local log_key = prefix .. 'changes'
local function segment_key(segment) return log_key .. (segment == 0 and ':0' or ':1') end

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

-- Gives nil if the lineage has no log. No replica then has a cached total.
local function read_log(lineage)
  local log_lineage, id, segment, previous, start, finish =
    unpack(call('HMGET', log_key, 'lineage', 'id', 'segment', 'previous', 'start', 'end'))
  if not lineage or log_lineage ~= lineage then return nil end
  return { id = id, segment = segment + 0, previous = previous + 0, start = start + 0, finish = finish + 0 }
end

-- Gives false if the log does not have all the changes from this position on.
local function changes_since(log, position)
  if position < log.previous or position > log.finish then return false end
  if position == log.finish then return '' end
  local changes = call('GETRANGE', segment_key(log.segment), math.max(position - log.start, 0), -1)
  if position < log.start then
    changes = call('GETRANGE', segment_key(1 - log.segment), position - log.previous, -1) .. changes
  end
  return #changes == log.finish - position and changes
end

-- What a replica with this cursor lacks, once `appended` has been added to the log.
-- Reply: {the cursor's version, the log's id or '', the log's end, the changes up to there or nil if some are gone}
local function log_tail(log, appended, version, id, position)
  if not log then return { version, '', 0, false } end
  local changes = id == log.id and changes_since(log, position + 0)
  return { version, log.id, log.finish + #appended, changes and changes .. appended }
end

local function list_append(log, changes, writes)
  local key, finish = segment_key(log.segment), log.finish + #changes
  if log.finish - log.start < SEGMENT_BYTES and call('TTL', key) > SEGMENT_TTL - SEGMENT_SECONDS then
    writes[#writes + 1] = { 'APPEND', key, changes }
    writes[#writes + 1] = { 'HSET', log_key, 'end', finish }
  else
    local segment = 1 - log.segment
    writes[#writes + 1] = { 'SET', segment_key(segment), changes, 'EX', SEGMENT_TTL }
    writes[#writes + 1] = { 'HSET', log_key, 'segment', segment, 'previous', log.start, 'start', log.finish, 'end', finish }
  end
end

