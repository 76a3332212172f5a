package store

import "math"

// Loads of a table, in entries for each bucket.
const (
	maxLoad     = 5.5 // past this, a miss probes several buckets
	settledLoad = 4.9 // of a store that holds MaxEntries
	resizedLoad = 3.6
	minLoad     = 1.5
)

// smallTable is the size, in buckets, up to which a table is not worth shrinking.
const smallTable = 4

func crowded(count, buckets int) bool { return 2*count > 2*maxLoad*buckets }

func (s *Store[K, V]) shrinkLocked(shard int) {
	if n := len(s.tables[shard].Load().buckets); n > smallTable && 2*s.shards[shard].count < 2*minLoad*n {
		s.resizeLocked(shard)
	}
}

// resizeLocked replaces a shard's table by one that suits its count. Readers go on in the old one meanwhile.
func (s *Store[K, V]) resizeLocked(shard int) *table {
	count := float64(s.shards[shard].count)
	size := count / resizedLoad
	// The last step of growth stops at what a full store needs, as long as that is a real step.
	if full := float64(s.cfg.MaxEntries) / Shards; count < 1.05*full {
		size = min(size, full/settledLoad)
	}
	old, t := s.tables[shard].Load(), newTable(max(int(math.Ceil(size)), 1), s.weighted())
	old.each(0, len(old.buckets), func(e *header, at position) {
		t.insert(s.codeOfEntry(e), e, old.weight(at))
	})
	s.tables[shard].Store(t)
	return t
}

func (s *Store[K, V]) codeOfEntry(e *header) code {
	hash, _ := s.hasher.Hash(keyOf[K, V](e)) // it has been hashed before
	return codeOf(hash)
}
