-- ARGV, after channel and salt: 'clear' or 'keys', and the bodies of the notices.
local _, generation = head()
if ARGV[3] == 'clear' then
  generation = nil
end
for i = 4, #ARGV do
  append(generation, ARGV[i])
  generation = generation or micros .. salt
end
return reply
