-- From now on, new batches are refused unless their buckets follow the time zone ARGV[1].

return call('HSET', state_key, 'zone', ARGV[1])
