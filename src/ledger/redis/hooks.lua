-- What features add to write.lua, unlink.lua and forget.lua. Each feature's part follows this file, in a block in
-- which SERIES names its series, and fills in this table.

local hooks = {
  -- Write hooks, by series. One is called with the site's state, the batch's writes and the feature's arguments. It may
  -- add to the writes, and what it returns goes back to the feature once they are done.
  write = {},
  -- Functions that each empty a cache.
  clear_cache = {},
  -- The names of further keys that are removed with a generation.
  generation_keys = {},
}

