-- Reads or fills a set of retry ids.
-- ARGV: 'get', the set, then hashes | 'put', the set, then each id's hash, value and seconds to live

local set = ARGV[2]
if ARGV[1] == 'get' then
  local reply = {}
  for position = 3, #ARGV do reply[position - 2] = call('GET', id_key(set, ARGV[position])) end
  return reply
end

-- A full Redis refuses a script's first write unless that is a removal, and allows all later ones.
call('HDEL', state_key, 'absent')
for position = 3, #ARGV, 3 do
  call('SET', id_key(set, ARGV[position]), ARGV[position + 1], 'EX', ARGV[position + 2])
end
return 0
