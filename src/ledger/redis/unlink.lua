-- Removes one page of a saved generation's series, or without a series the generation's other keys. The generation
-- stays listed until nothing else of it is left, so an interrupted removal is finished by the next save.
-- ARGV: generation, then optionally: series, sketches, cursor
-- Reply: the next cursor, which is 0 when the series or the generation is gone

end_epoch()
local generation = ARGV[1]
if not ARGV[2] then
  for _, name in ipairs(hooks.generation_keys) do call('UNLINK', generation_key(generation, name)) end
  for _, name in ipairs({ 'chunks', 'journal', 'ids', 'marks', 'series', 'magnitude', 'opened' }) do
    call('UNLINK', generation_key(generation, name))
  end
  call('LREM', generations_key, 0, generation)
  return '0'
end

local counts, cursor = generation_key(generation, ARGV[2]), '0'
if ARGV[3] ~= '0' then
  local page = call('HSCAN', counts, ARGV[4], 'COUNT', 500)
  cursor = page[1]
  for i = 1, #page[2], 2 do
    for n = 1, tonumber(ARGV[3]) do call('UNLINK', sketch_prefix(counts, n) .. page[2][i]) end
  end
end
if cursor == '0' then call('UNLINK', counts) end
return cursor
