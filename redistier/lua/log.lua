-- Shared by the scripts that work on the log. ARGV begins with the channel and a random salt (8).
-- A notice is a generation (24) and a body. The last notice's generation is the current one.
local log, channel, salt = KEYS[1], ARGV[1], ARGV[2]
local LENGTH, DAY = '10000', 86400000

local function noticeOf(entry)
  return entry and entry[2][2] or ''
end

local function head()
  local entry = read('XREVRANGE', log, '+', '-', 'COUNT', '1')[1]
  local generation = sub(noticeOf(entry), 1, 24)
  if #generation == 24 and string.find(generation, '^%x+$') and string.find(sub(generation, 1, 16), '^%d+$') then
    return entry, generation
  end
end

-- append starts a new generation if it is given none.
-- XTRIM comes first: Redis lets a script that has written go on when memory is full.
local function append(generation, body)
  redis.call('XTRIM', log, 'MAXLEN', '~', LENGTH)
  redis.call('XADD', log, '*', 'n', (generation or micros .. salt) .. body)
  expire(log, 14 * DAY)
  redis.pcall('PUBLISH', channel, '')
end
