-- Reads the change log from a cursor on. ARGV: the cursor. Reply: that of `log_tail`.

return log_tail(read_log(current_state().lineage), '', unpack(ARGV))
