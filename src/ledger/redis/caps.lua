-- ARGV: a day, then rooms of its caps. Reply: the places used in each, or nil.

return call('HMGET', caps_key(ARGV[1]), unpack(ARGV, 2))
