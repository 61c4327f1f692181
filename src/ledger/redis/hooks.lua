-- What features add to write.lua, unlink.lua and forget.lua. Each feature's part follows this file, in a block in
-- which SERIES names its series, and fills in this table.

local hooks = {
  -- Write hooks, by series. `before(generation, series, writes)` may add to a batch's writes. Once those are done,
  -- `after(lineage, series, state)` gets what `before` returned, and gives two values for each tally, each a number or
  -- false. `after` may only update a cache: if it fails, the batch counts all the same.
  write = {},
  -- Functions that empty a part of a cache. Each takes a cursor and gives the next, which is '0' at both ends.
  clear_cache = {},
  -- The names of further keys that are removed with a generation.
  generation_keys = {},
  -- Further keys that are removed with a site.
  site_keys = {},
}

