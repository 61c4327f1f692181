-- ARGV: a day, then the names of some pools of its caps. Reply: the slots used in each, or nil.

return call('HMGET', caps_key(ARGV[1]), unpack(ARGV, 2))
