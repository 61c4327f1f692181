-- Keeps the ids that sites have been given, by which a restored database is told from a current one.
-- ARGV: 'add' and an id | 'remove' and an id | 'list'

if ARGV[1] == 'add' then return call('SADD', sites_key, ARGV[2]) end
if ARGV[1] == 'remove' then return call('SREM', sites_key, ARGV[2]) end
return call('SMEMBERS', sites_key)
