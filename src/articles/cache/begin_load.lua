-- Starts to load running totals: reads what Redis has of each article, and the change log's end at that moment.
-- ARGV: the articles' series, an id for the log if there is none, the cursor, then the articles' names
-- Reply: {that of `log_tail`, the first generation that can take further views, or nil if the site is closed,
--         for each name {{generation, day, count, sketch}...}}

local series, new_id, FIRST_NAME = ARGV[1], ARGV[2], 6
local state = current_state()
local log = read_log(state.lineage)
-- If Redis takes no write, the figures can still be read.
if state.lineage and not log and try('UNLINK', segment_key(0), segment_key(1)) then
  try('HSET', log_key, 'lineage', state.lineage, 'id', new_id, 'segment', 0, 'previous', 0, 'start', 0, 'end', 0)
  log = read_log(state.lineage)
end

local viewed_days, unsaved = unsaved_days_of_views(series), {}
for position = FIRST_NAME, #ARGV do
  local tallies = {}
  for _, viewed in ipairs(viewed_days) do
    local field = viewed.day .. ':' .. ARGV[position]
    local count = call('HGET', viewed.counts, field)
    local sketch = count and call('GET', sketch_prefix(viewed.counts, 1) .. field)
    if sketch then tallies[#tallies + 1] = { viewed.generation, viewed.day, count, sketch } end
  end
  unsaved[#unsaved + 1] = tallies
end
local unsealed = state.lineage and (state.open or state.lineage .. ':' .. state.number + 1)
return { log_tail(log, '', ARGV[3], ARGV[4], ARGV[5]), unsealed, unsaved }
