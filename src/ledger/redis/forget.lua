-- Drops what can be made again, or is of no use. ARGV[1] says what.
-- Reply: the next cursor, which is 0 at the end

local forget = {}

function forget.totals(...)
  for _, article in ipairs({ ... }) do forget_total(article) end
end

function forget.epoch() end_epoch() end

function forget.all_totals(cursor)
  end_epoch()
  local next_cursor, fields = unpack(call('HSCAN', totals_key, cursor, 'COUNT', 500))
  for i = 1, #fields, 2 do forget_total(fields[i]) end
  return next_cursor
end

function forget.caps(day) call('UNLINK', caps_key(day)) end

function forget.state()
  for _, key in ipairs({ aliases_key, alias_lists_key, state_key }) do call('UNLINK', key) end
end

function forget.batch(lineage, writer, id) call('UNLINK', mark_key(lineage, writer), id_key('', id)) end

function forget.sketch(generation, series, number, field)
  call('UNLINK', sketch_prefix(generation_key(generation, series), number) .. field)
end

return forget[ARGV[1]](unpack(ARGV, 2)) or '0'
