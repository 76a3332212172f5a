-- Shared by the scripts that work on entries. An entry is a string of fields, each "name:size:content", with the
-- leases first. Each content begins with the time at which it lapses.
local MINUTE, HOUR, WEEK = 60000, 3600000, 604800000

local function lapses(field)
  return field and tonumber(string.match(sub(field, 1, 14), '^%d+$') or 0) or 0
end

local function generationOf(field)
  return sub(field, 15, 38)
end

-- A lease is: lapses (14), generation (24), token (24), time of grant (16), and whether anyone waits (1).
local function tokenOf(lease)
  return sub(lease, 39, 62)
end

local function grantOf(lease)
  return sub(lease, 63, 78)
end

-- fetch runs a command that returns an entry, or a part of it.
local function fetch(...)
  local entry = read(...)
  return type(entry) == 'string' and entry or ''
end

-- fieldAfter returns the name of the field after an offset, and the offsets around its content. Garbage ends an entry.
local function fieldAfter(entry, offset)
  local _, from, name, size = string.find(entry, '^(%w+):(%d+):', offset + 1)
  size = from and tonumber(size)
  if size and from + size <= #entry then
    return name, from, from + size
  end
end

-- fieldOf returns the content of a field and its offset, or nothing.
local function fieldOf(entry, wanted)
  local name, from, to = fieldAfter(entry, 0)
  while name and name ~= wanted do
    name, from, to = fieldAfter(entry, to)
  end
  if name then
    return sub(entry, from + 1, to), from
  end
end

-- grow runs a write, and fails when memory is full. Redis lets a script that has written anything go on past its memory
-- limit, so the first refusal must stand for the rest of the script.
local full = false
local function grow(...)
  if not full then
    local result = redis.pcall(...)
    if type(result) == 'table' and result.err then
      if not string.find(result.err, 'OOM', 1, true) then
        error(result)
      end
      full = true
    end
  end
  return not full
end

-- force runs a write even when memory is full, after one that needs none.
local function force(command, key, ...)
  expire(key, MINUTE)
  return redis.call(command, key, ...)
end

-- save stores an entry by grow or force, with some fields changed, or dropped by false. It drops lapsed fields too, and
-- the entry expires with its last one. A lease stays a minute more, so that a holder which was paused can still fill if
-- nobody took over.
local function save(write, key, entry, changes)
  local parts, last = {}, now
  local function keep(name, content)
    local isLease = sub(name, 1, 1) == 'l'
    local ends = lapses(content) + (isLease and MINUTE or 0)
    if ends > now then
      local at = isLease and 1 or #parts + 1
      table.insert(parts, at, name .. ':' .. #content .. ':')
      table.insert(parts, at + 1, content)
      last = math.max(last, ends)
    end
  end
  local name, from, to = fieldAfter(entry, 0)
  while name do
    if changes[name] == nil then
      keep(name, sub(entry, from + 1, to))
    end
    name, from, to = fieldAfter(entry, to)
  end
  for changed, content in pairs(changes) do
    keep(changed, content)
  end
  if #parts == 0 then
    return redis.call('DEL', key)
  end
  return write('SET', key, table.concat(parts), 'PX', whole(math.min(last - now, WEEK)))
end
