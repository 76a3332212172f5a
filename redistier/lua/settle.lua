-- ARGV: shape, channel, term of a lease; then for each key a verb (1), a token (24), and
--   for E (end the lease) nothing, for R (renew) the time of grant (16), for F (fill) that and the record.
-- Answers: Y if the lease stood, else N.
local recordField, leaseField = 'r' .. ARGV[1], 'l' .. ARGV[1]
local channel, term = ARGV[2], tonumber(ARGV[3])

-- LEASES is the last offset of the part of an entry that holds its leases. A renewal reads no more, however large the
-- records are.
local LEASES = '4095'

local function renew(key, offset)
  grow('SETRANGE', key, whole(offset), digits(now + term))
  if redis.call('PTTL', key) < term + MINUTE then
    expire(key, term + MINUTE)
  end
end

local function settle(key, order)
  local verb = sub(order, 1, 1)
  local entry = verb == 'R' and fetch('GETRANGE', key, '0', LEASES) or fetch('GET', key)
  local lease, offset = fieldOf(entry, leaseField)
  local stands = lease and tokenOf(lease) == sub(order, 2, 25)
  if not stands or (verb ~= 'E' and grantOf(lease) ~= sub(order, 26, 41)) then
    -- The client repeats a call whose reply was lost.
    return verb == 'F' and fieldOf(entry, recordField) == sub(order, 42)
  end
  if verb == 'R' then
    renew(key, offset)
    return true
  end
  if not (verb == 'F' and save(grow, key, entry, {[leaseField] = false, [recordField] = sub(order, 42)})) then
    save(force, key, entry, {[leaseField] = false})
  end
  if sub(lease, 79) == 'w' then
    redis.pcall('PUBLISH', channel, key)
  end
  return true
end

for i = 1, #KEYS do
  reply[i + 1] = settle(KEYS[i], ARGV[i + 3]) and 'Y' or 'N'
end
return reply
