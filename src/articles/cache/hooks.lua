-- The articles' part of the ledger's scripts: every batch's views go into the change log.

-- The arguments after `writes` are the writer's cursor, the batch's changes, and the days of its views.
hooks.write[SERIES] = function(state, writes, version, id, position, changes, ...)
  writes[#writes + 1] = { 'SADD', generation_key(state.open, 'days'), ... }
  local log = read_log(state.lineage)
  if log then list_append(log, changes, writes) end
  return log_tail(log, changes, version, id, position)
end

table.insert(hooks.clear_cache, function() call('UNLINK', log_key, segment_key(0), segment_key(1)) end)
table.insert(hooks.generation_keys, 'days')
