-- From now on, refuses live batches that are cut in another zone than ARGV[1].

return call('HSET', state_key, 'zone', ARGV[1])
