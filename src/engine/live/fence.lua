-- From now on, refuses a batch whose writer has not seen the fence ARGV[1].
--
-- A batch that timed out may still be on its way to Redis while its events are acknowledged from the
-- spool. Without this it could arrive after a removal that should have taken them.

-- A full Redis allows a removal, and after that any write.
call('HDEL', state_key, 'fence')
return call('HSET', state_key, 'fence', ARGV[1])
