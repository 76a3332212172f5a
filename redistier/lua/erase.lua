-- Removes the records and leases of every shape, and leaves a mark that says when. ARGV: how long the mark stays.
local memory = tonumber(ARGV[1])
local mark = digits(now + memory) .. micros

local function erase(key)
  local fields = read('HKEYS', key)
  -- Redis lets a script that has written go on when memory is full, so a write that needs none comes first.
  expire(key, memory)
  redis.call('HSET', key, 'w', mark)
  if #fields == 0 then
    expire(key, memory)
  end
  for _, field in ipairs(fields) do
    if field ~= 'w' then
      redis.call('HDEL', key, field)
    end
  end
end

for i = 1, #KEYS do
  erase(KEYS[i])
  reply[i + 1] = 'Y'
end
return reply
