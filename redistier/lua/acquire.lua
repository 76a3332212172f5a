-- ARGV: shape, generation, term of a lease; then for each key a token (24), two flags, and the header of a record
-- that the asker has found useless, if any.
-- Answers: the record; L, time of grant, and the write mark; H, the holder's token, and its lease's end; B for behind;
-- F for full; A for again, once the entries so far were large. Their mean size follows the time.
local recordField, leaseField = 'r' .. ARGV[1], 'l' .. ARGV[1]
local generation, term = ARGV[2], tonumber(ARGV[3])

-- usable is all that a hit costs, so it makes few strings.
local REFRESH = byte('r')
local function usable(record, ask)
  if not record or generationOf(record) ~= generation then
    return false
  end
  local at = byte(ask, 25) == REFRESH and 39 or 1
  return (tonumber(sub(record, at, at + 13)) or 0) > now and (#ask == 26 or sub(record, 1, #ask - 26) ~= sub(ask, 27))
end

local function newer(field)
  return lapses(field) > now and generationOf(field) > generation
end

local function acquire(key, entry, ask)
  local record = fieldOf(entry, recordField)
  if usable(record, ask) then
    return record
  end
  local written = fieldOf(entry, 'w') or ''
  local lease, offset = fieldOf(entry, leaseField)
  if sub(ask, 26, 26) ~= 's' and (newer(record) or newer(lease)) then
    return 'B'
  end
  local token, ends = sub(ask, 1, 24), lapses(lease)
  if ends > now and ends <= now + HOUR and #lease == 79 and generationOf(lease) == generation then
    if tokenOf(lease) == token then
      return 'L' .. grantOf(lease) .. written
    end
    if sub(lease, 79) ~= 'w' then
      grow('SETRANGE', key, whole(offset + 78), 'w')
    end
    return 'H' .. tokenOf(lease) .. digits(ends)
  end
  -- The time of grant tells this lease from one that a late copy of the same call takes after a write.
  if not save(grow, key, entry, {[leaseField] = digits(now + term) .. generation .. token .. micros .. '-'}) then
    return 'F'
  end
  return 'L' .. micros .. written
end

local count, bytes = 0, 0
for i = 1, #KEYS do
  reply[i + 1] = 'A'
  if bytes < 1048576 then
    local entry = fetch('GET', KEYS[i])
    count, bytes = count + 1, bytes + #entry
    reply[i + 1] = acquire(KEYS[i], entry, ARGV[i + 3])
  end
end
reply[1] = micros .. whole(bytes / count)
return reply
