/** Runs ARGV[1] under `pcall` and prints what came of it, in a form that does not depend on the order of keys. */
export const DRIVER = /* lua */ `
local function show(value, depth)
  local kind = type(value)
  if kind == 'string' then return '"' .. value:gsub('0x%x%x%x%x%x%x%x%x+$', 'ADDRESS'):gsub('%-nan', 'nan') .. '"' end
  if kind == 'number' then return value ~= value and 'nan' or string.format('%.17g', value) end
  if kind == 'function' or kind == 'thread' then return kind end
  if kind ~= 'table' then return tostring(value) end
  if depth > 5 then return '{...}' end
  local parts = {}
  for key, item in next, value do parts[#parts + 1] = show(key, depth + 1) .. '=' .. show(item, depth + 1) end
  table.sort(parts)
  return '{' .. table.concat(parts, ',') .. '}'
end
local function showAll(...)
  local parts = {}
  for at = 1, select('#', ...) do parts[at] = show(select(at, ...), 0) end
  return table.concat(parts, ' ')
end
local chunk, message = loadstring(ARGV[1], '=case')
if not chunk then return 'refused ' .. message end
if ARGV[2] == 'compile' then return 'compiled' end
return showAll(pcall(chunk))`;
