-- Shared by the scripts that work on entries. Each field of an entry begins with the time at which it lapses.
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

-- The entry outlives the lease, so that a holder which was paused can still fill if nobody took over.
local function outlive(key, term)
  if redis.call('PTTL', key) < term + MINUTE then
    expire(key, term + MINUTE)
  end
end

-- store fails when memory is full. Redis lets a script that has written anything go on past its memory limit, so the
-- first refusal must stand for the rest of the script.
local full = false
local function store(key, field, value)
  if not full then
    local result = redis.pcall('HSET', key, field, value)
    if type(result) == 'table' then
      if not string.find(result.err, 'OOM', 1, true) then
        error(result)
      end
      full = true
    end
  end
  return not full
end
