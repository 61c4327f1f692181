-- Reads the sketches of some tallies of one series in one generation.
-- ARGV: what `read_stamp` gave when the generation was listed, generation, series, the number of sketches in a tally,
--       the tallies' fields in MessagePack
-- Reply: {each sketch of each tally...} in MessagePack

if read_stamp() ~= ARGV[1] then error('TRYAGAIN Redis restarted or was emptied during a read', 0) end

local counts, sketches, fields, keys = generation_key(ARGV[2], ARGV[3]), tonumber(ARGV[4]), cmsgpack.unpack(ARGV[5]), {}
local prefixes = { sketch_prefix(counts, 1), sketch_prefix(counts, 2) }
for i = 1, #fields do
  for n = 1, sketches do keys[(i - 1) * sketches + n] = prefixes[n] .. fields[i] end
end
local values = call('MGET', unpack(keys))
for i = 1, #keys do
  -- MGET also gives nothing for a key of another type, where GET fails.
  values[i] = values[i] or call('GET', keys[i]) or ''
end
return cmsgpack.pack(values)
