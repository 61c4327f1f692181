-- Reads a page of one series in one generation.
-- ARGV: what `read_stamp` gave when the generation was listed, generation, series, the number of sketches in a tally,
--       cursor, page size, first bucket, end of the buckets
-- Reply: {next cursor, {field, count, each sketch...} in MessagePack}. The connection's other users would wait while
--        thousands of separate values are parsed.

-- A cursor means nothing to another server.
if read_stamp() ~= ARGV[1] then error('TRYAGAIN Redis restarted or was emptied during a read', 0) end

local counts, sketches = generation_key(ARGV[2], ARGV[3]), tonumber(ARGV[4])
local cursor, fields = unpack(call('HSCAN', counts, ARGV[5], 'COUNT', ARGV[6]))
if sketches == 0 then return { cursor, cmsgpack.pack(fields) } end

local from, to, values, length = tonumber(ARGV[7]), tonumber(ARGV[8]), {}, 0
local prefixes, match = { sketch_prefix(counts, 1), sketch_prefix(counts, 2) }, string.match
for i = 1, #fields, 2 do
  local field = fields[i]
  local bucket = tonumber(match(field, '^%d+'))
  if bucket >= from and bucket < to then
    values[length + 1], values[length + 2] = field, fields[i + 1]
    for n = 1, sketches do values[length + 2 + n] = call('GET', prefixes[n] .. field) or '' end
    length = length + 2 + sketches
  end
end
return { cursor, cmsgpack.pack(values) }
