-- Removes the records and leases of every shape, and leaves a mark that says when. ARGV: how long the mark stays.
-- DEL comes first: Redis lets a script that has written go on when memory is full.
local memory = tonumber(ARGV[1])
local mark = digits(now + memory) .. micros
for i = 1, #KEYS do
  redis.call('DEL', KEYS[i])
  redis.call('HSET', KEYS[i], 'w', mark)
  expire(KEYS[i], memory)
  reply[i + 1] = 'Y'
end
return reply
