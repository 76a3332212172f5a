-- Every script begins with this text, and every reply with the server's time.
-- No script touches a key after deleting it: while its slot migrates, the key is then another node's.
-- Lua prints big numbers with an exponent, so times cross as strings of digits.
local byte, sub = string.byte, string.sub
local clock = redis.call('TIME')
local micros = clock[1] .. sub('00000' .. clock[2], -6)
local now = tonumber(sub(micros, 1, -4))
local reply = {micros}

local function digits(millis)
  return string.format('%014.0f', millis)
end

local function whole(number)
  return string.format('%.0f', number)
end

local function expire(key, millis)
  redis.call('PEXPIRE', key, whole(millis))
end

-- read runs a command that reads a key. A key of the wrong type is garbage, and is removed.
local function read(command, key, ...)
  local result = redis.pcall(command, key, ...)
  if type(result) == 'table' and result.err then
    if not string.find(result.err, 'WRONGTYPE', 1, true) then
      error(result)
    end
    redis.call('DEL', key)
    return {}
  end
  return result
end
