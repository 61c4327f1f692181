-- Reads a page of one series in one generation.
-- ARGV: what `read_stamp` gave when the generation was listed, generation, series, the number of sketches in a tally,
--       cursor, page size, first bucket, end of the buckets
-- Reply: {next cursor, {field, count, each sketch...}}

-- A cursor means nothing to another server.
if read_stamp() ~= ARGV[1] then error('TRYAGAIN Redis restarted or was emptied during a read', 0) end

local counts, sketches = generation_key(ARGV[2], ARGV[3]), tonumber(ARGV[4])
local page = call('HSCAN', counts, ARGV[5], 'COUNT', ARGV[6])
if sketches == 0 then return page end

local from, to, fields, reply = tonumber(ARGV[7]), tonumber(ARGV[8]), page[2], {}
for i = 1, #fields, 2 do
  local bucket = tonumber(string.match(fields[i], '^%d+'))
  if bucket >= from and bucket < to then
    reply[#reply + 1] = fields[i]
    reply[#reply + 1] = fields[i + 1]
    for n = 1, sketches do
      reply[#reply + 1] = call('GET', sketch_prefix(counts, n) .. fields[i]) or ''
    end
  end
end
return { page[1], reply }
