-- ARGV, after channel and salt: the body of a notice without keys, the size of a page, and the cursor: the id and the
-- first bytes of the last notice that the reader saw, or two empty strings.
-- Answers 'next' and the ids and notices after the cursor, or 'gap' and the last id and notice.
local blank, page, id, mark = ARGV[3], tonumber(ARGV[4]), ARGV[5], ARGV[6]

local entries = id ~= '' and read('XRANGE', log, id, '+', 'COUNT', tostring(page + 1)) or {}
if entries[1] and entries[1][1] == id and sub(noticeOf(entries[1]), 1, #mark) == mark then
  reply[2] = 'next'
  for i = 2, #entries do
    reply[#reply + 1] = entries[i][1]
    reply[#reply + 1] = noticeOf(entries[i])
  end
  if redis.call('PTTL', log) < 13 * DAY then
    expire(log, 14 * DAY)
  end
  return reply
end

-- Trimming takes the oldest notices. If older ones than the cursor remain, the server has gone back in time, and
-- records that were erased may be back too. A later generation says that someone has dealt with that.
local last, generation = head()
local rolledBack = last and id ~= '' and generation <= sub(mark, 1, 24)
  and #redis.call('XRANGE', log, '-', id, 'COUNT', '1') > 0
if rolledBack or not last then
  append(nil, blank)
  last = head()
end
return {micros, 'gap', last[1], noticeOf(last)}
