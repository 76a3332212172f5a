-- Removes the records and leases of every shape, and leaves a mark that says when. ARGV: how long the mark stays.
local mark = digits(now + tonumber(ARGV[1])) .. micros

for i = 1, #KEYS do
  save(force, KEYS[i], '', {w = mark})
  reply[i + 1] = 'Y'
end
return reply
