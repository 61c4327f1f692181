-- Tells which articles have unsaved views, and stores nothing.
-- ARGV: the articles' series, then the articles. Reply: 1 or 0 for each.

local articles, reply = { unpack(ARGV, 2) }, {}
for position = 1, #articles do reply[position] = 0 end
for _, viewed in ipairs(unsaved_days_of_views(ARGV[1])) do
  local fields = {}
  for position, article in ipairs(articles) do fields[position] = viewed.day .. ':' .. article end
  for position, count in ipairs(call('HMGET', viewed.counts, unpack(fields))) do
    if count then reply[position] = 1 end
  end
end
return reply
