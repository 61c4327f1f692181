-- Keeps the set of ids that sites have been given. An id that Postgres lacks shows that the database was restored.
-- ARGV: 'add' and an id | 'remove' and an id | 'list'

if ARGV[1] == 'add' then return call('SADD', sites_key, ARGV[2]) end
if ARGV[1] == 'remove' then return call('SREM', sites_key, ARGV[2]) end
return call('SMEMBERS', sites_key)
