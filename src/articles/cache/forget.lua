-- Makes every replica drop some running totals. ARGV[1] is the changes that say which.

local log, writes = read_log(stored_state.lineage), {}
if not log then return 0 end
-- A full Redis allows a removal, and after that any write.
call('HDEL', state_key, 'absent')
list_append(log, ARGV[1], writes)
commit(writes)
return 0
