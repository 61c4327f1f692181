-- Reply: the newest generation of the state's lineage that Redis no longer has, if there is one.

if not stored_state.lineage then return false end
local number = tonumber(stored_state.number)
for _, generation in ipairs(unsaved_generations()) do
  local lineage, listed = string.match(generation, '^(.*):(%d+)$')
  if lineage == stored_state.lineage then number = math.min(number, listed - 1) end
end
return number > 0 and stored_state.lineage .. ':' .. number
