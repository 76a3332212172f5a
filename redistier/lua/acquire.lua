-- ARGV: shape, generation, term of a lease; then for each key a token (24), two flags, and the header of a record
-- that the asker has found useless, if any.
-- Answers: the record; L, time of grant, and the write mark; H and the lease's end; B for behind; F for full.
local recordField, leaseField = 'r' .. ARGV[1], 'l' .. ARGV[1]
local generation, term = ARGV[2], tonumber(ARGV[3])

local function usable(record, ask)
  if lapses(record) <= now or generationOf(record) ~= generation then
    return false
  end
  if string.sub(ask, 25, 25) == 'r' and lapses(string.sub(record, 39, 52)) <= now then
    return false
  end
  return #ask == 26 or string.sub(record, 1, #ask - 26) ~= string.sub(ask, 27)
end

local function newer(field)
  return lapses(field) > now and generationOf(field) > generation
end

local function acquire(key, ask)
  local fields = read('HMGET', key, recordField, leaseField, 'w')
  local record, lease, written = fields[1], fields[2], fields[3] or ''
  if record and usable(record, ask) then
    return record
  end
  if string.sub(ask, 26, 26) ~= 's' and (newer(record) or newer(lease)) then
    return 'B'
  end
  local token, ends = string.sub(ask, 1, 24), lapses(lease)
  if ends > now and ends <= now + HOUR and #lease == 79 and generationOf(lease) == generation then
    if tokenOf(lease) == token then
      return 'L' .. grantOf(lease) .. written
    end
    if string.sub(lease, 79) ~= 'w' then
      store(key, leaseField, string.sub(lease, 1, 78) .. 'w')
    end
    return 'H' .. digits(ends)
  end
  -- The time of grant tells this lease from one that a late copy of the same call takes after a write.
  if not store(key, leaseField, digits(now + term) .. generation .. token .. micros .. '-') then
    return 'F'
  end
  outlive(key, term)
  return 'L' .. micros .. written
end

for i = 1, #KEYS do
  reply[i + 1] = acquire(KEYS[i], ARGV[i + 3])
end
return reply
