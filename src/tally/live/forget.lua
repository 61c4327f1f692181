-- Drops what can be made again.
-- ARGV: 'totals' and articles | 'all_totals' and a cursor | 'caps' and a day | 'state'
-- Reply: the next cursor, which is 0 at the end

if ARGV[1] == 'totals' then
  for i = 2, #ARGV do forget_total(ARGV[i]) end
elseif ARGV[1] == 'all_totals' then
  local chunk = call('HSCAN', totals_key, ARGV[2], 'COUNT', 500)
  for i = 1, #chunk[2], 2 do forget_total(chunk[2][i]) end
  return chunk[1]
elseif ARGV[1] == 'caps' then
  call('UNLINK', caps_key(ARGV[2]))
else
  call('UNLINK', state_key)
end
return '0'
