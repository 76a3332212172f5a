-- ARGV: shape, channel, term of a lease; then for each key a verb (1), a token (24), and
--   for E (end the lease) nothing, for R (renew) the time of grant (16), for F (fill) that and the record.
-- Answers: Y if the lease stood, else N.
local recordField, leaseField = 'r' .. ARGV[1], 'l' .. ARGV[1]
local channel, term = ARGV[2], tonumber(ARGV[3])

-- finish drops the lease, and lapsed fields that other shapes may have left. The entry expires with its last field.
local function finish(key)
  local fields, last = redis.call('HGETALL', key), 0
  for i = 1, #fields, 2 do
    local ends = lapses(fields[i + 1])
    if sub(fields[i], 1, 1) == 'l' then
      ends = ends + MINUTE
    end
    if ends <= now or fields[i] == leaseField then
      redis.call('HDEL', key, fields[i])
    else
      last = math.max(last, ends)
    end
  end
  if last > now then
    expire(key, math.min(last - now, WEEK))
  end
end

local function settle(key, order)
  local verb, lease = sub(order, 1, 1), read('HMGET', key, leaseField)[1]
  local stands = lease and tokenOf(lease) == sub(order, 2, 25)
  if not stands or (verb ~= 'E' and grantOf(lease) ~= sub(order, 26, 41)) then
    -- The client repeats a call whose reply was lost.
    return verb == 'F' and redis.call('HGET', key, recordField) == sub(order, 42)
  end
  if verb == 'R' then
    store(key, leaseField, digits(now + term) .. sub(lease, 15))
    outlive(key, term)
    return true
  end
  if verb == 'F' then
    store(key, recordField, sub(order, 42))
  end
  finish(key)
  if sub(lease, 79) == 'w' then
    redis.pcall('PUBLISH', channel, key)
  end
  return true
end

for i = 1, #KEYS do
  reply[i + 1] = settle(KEYS[i], ARGV[i + 3]) and 'Y' or 'N'
end
return reply
