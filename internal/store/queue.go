package store

// ref names an entry without keeping it alive. It goes stale when the entry is removed, and survives a replacement.
type ref struct {
	code   code
	ticket uint32
}

// chunkRefs makes a chunk 256 bytes.
const chunkRefs = 30

type chunk struct {
	next       *chunk
	start, end uint16
	filled     tick // when its last ref was pushed
	refs       [chunkRefs]ref
}

// queue is a FIFO of refs, whose memory follows its length. No chunk in its list is empty.
type queue struct {
	head, tail *chunk
	spare      *chunk // saves an allocation for each chunk that passes through
	compacted  *chunk // compact goes on after this chunk; nil: at the head
	len        int64  // stale refs included
}

func (q *queue) push(r ref, now tick) {
	if q.tail == nil || q.tail.end == chunkRefs {
		q.extend()
	}
	q.tail.refs[q.tail.end] = r
	q.tail.end++
	q.tail.filled = now
	q.len++
}

func (q *queue) extend() {
	c := q.spare
	if q.spare = nil; c == nil {
		c = new(chunk)
	}
	if q.tail == nil {
		q.head = c
	} else {
		q.tail.next = c
	}
	q.tail = c
}

// wait returns about how long the oldest ref has been queued.
func (q *queue) wait(now tick) tick {
	if q.head == nil {
		return 0
	}
	return now - q.head.filled
}

// pop removes the oldest ref of a queue that is not empty.
func (q *queue) pop() ref {
	c := q.head
	r := c.refs[c.start]
	q.len--
	if c.start++; c.start == c.end {
		q.unlink(nil, c)
	}
	return r
}

// unlink removes c, which comes after prev.
func (q *queue) unlink(prev, c *chunk) {
	if prev == nil {
		q.head = c.next
	} else {
		prev.next = c.next
	}
	if q.tail == c {
		q.tail = prev
	}
	if q.compacted == c {
		q.compacted = prev
	}
	c.next, c.start, c.end = nil, 0, 0
	q.spare = c
}

// compact drops the stale refs of one chunk and closes the gap, keeping the order. Successive calls go round the
// queue, which must not be empty.
func (q *queue) compact(entries residents) {
	if q.compacted == q.tail {
		q.compacted = nil
	}
	prev, c := q.compacted, q.head
	if prev != nil {
		c = prev.next
	}
	refs := c.refs[c.start:c.end]
	c.start, c.end = 0, 0
	for _, r := range refs {
		into := c
		if prev != nil && prev.end < chunkRefs {
			into = prev
		}
		if entries.peek(r) == nil {
			q.len--
			continue
		}
		into.refs[into.end] = r
		into.end++
	}
	if q.compacted = c; c.end == 0 {
		q.unlink(prev, c)
	}
}
