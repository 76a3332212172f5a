package store

import (
	"errors"
	"fmt"
)

// Check returns an error if an invariant is broken. It is for tests, on a store with no write under way.
func (s *Store[K, V]) Check() error {
	p := &s.policy
	p.mu.Lock()
	defer p.mu.Unlock()
	var found [areas]load
	for i := range s.shards {
		if err := s.checkShard(i, &found); err != nil {
			return fmt.Errorf("shard %d: %w", i, err)
		}
	}
	if found != p.loads {
		return fmt.Errorf("the tables hold %v and the books say %v", found, p.loads)
	}
	var total load
	for a := range areas {
		total.add(found[a].count, found[a].weight)
		if err := p.checkQueueLocked(a); err != nil {
			return fmt.Errorf("queue %d: %w", a, err)
		}
	}
	if shown := (load{p.shown.count.Load(), p.shown.weight.Load()}); total != p.total || total != shown {
		return fmt.Errorf("the store holds %v, counts %v and shows %v", total, p.total, shown)
	}
	if p.overLocked() {
		return fmt.Errorf("the store holds %v, over its bounds of %v", total, p.limit)
	}
	return nil
}

func (s *Store[K, V]) checkShard(shard int, found *[areas]load) (err error) {
	sh := &s.shards[shard]
	sh.mu.Lock()
	defer sh.mu.Unlock()
	t := s.tables[shard].Load()
	count, passed := 0, make([]uint64, len(t.buckets))
	t.each(0, len(t.buckets), func(e *header, at position) {
		count++
		found[e.area()].add(1, t.weight(at))
		c := s.codeOfEntry(e)
		if first, _ := s.find(c, keyOf[K, V](e)); first == nil || &first.header != e || c.shard() != shard {
			err = errors.New("an entry cannot be found by its key")
		}
		if e.end(s.cfg.Grace) < sh.earliest {
			err = errors.New("an entry ends before the shard expects")
		}
		for i := c.home(len(t.buckets)); i != at.bucket; i = after(i, len(t.buckets)) {
			passed[i]++
		}
	})
	for i, want := range passed {
		if got := t.buckets[i].tags.Load() >> passedShift; got != want && got != maxPassed {
			return fmt.Errorf("%d entries passed a bucket that counts %d", want, got)
		}
	}
	if count != sh.count {
		return fmt.Errorf("it holds %d entries and counts %d", count, sh.count)
	}
	return err
}

// checkQueueLocked checks that the queue of an area refers once to each of the area's entries.
func (p *policy) checkQueueLocked(a area) error {
	refs, length := p.queues[a].appendTo(nil), p.queues[a].len
	if a == probationArea {
		refs, length = p.newest.appendTo(refs), length+p.newest.len
	}
	live := map[*header]bool{}
	for _, r := range refs {
		if h := p.residents.peek(r); h != nil {
			if live[h] || h.area() != a {
				return errors.New("an entry is queued twice, or in the wrong area")
			}
			live[h] = true
		}
	}
	if int64(len(refs)) != length || int64(len(live)) != p.loads[a].count {
		return fmt.Errorf("it has %d refs to %d entries, and counts %d to %d",
			len(refs), len(live), length, p.loads[a].count)
	}
	return nil
}

func (q *queue) appendTo(refs []ref) []ref {
	for c := q.head; c != nil; c = c.next {
		refs = append(refs, c.refs[c.start:c.end]...)
	}
	return refs
}
