package store

import "unsafe"

// Lookups take no lock and have no side effect. They return an entry whether or not it has expired.

// Find returns the entry of key, or nil.
func (s *Store[K, V]) Find(hash uint64, key K) *Entry[K, V] {
	e, _ := s.find(codeOf(hash), key)
	return e
}

// Vacant reports, with no call, whether the shard of a hash has held nothing since it was made or cleared.
func (s *Store[K, V]) Vacant(hash uint64) bool { return s.tables[ShardOf(hash)].Load() == s.empty }

func (s *Store[K, V]) find(c code, key K) (*Entry[K, V], position) {
	t := s.tables[c.shard()].Load()
	i := c.home(len(t.buckets))
	for range t.buckets {
		b := &t.buckets[i]
		tags := b.tags.Load()
		for m := matches(tags, c); m != 0; m &= m - 1 {
			if e := (*Entry[K, V])(unsafe.Pointer(b.slots[firstSlot(m)].Load())); e != nil && e.key == key {
				return e, position{i, firstSlot(m)}
			}
		}
		if tags>>passedShift == 0 {
			break
		}
		i = after(i, len(t.buckets))
	}
	return nil, position{}
}

// Spot is the bucket where the entry of a hash most likely is.
type Spot struct{ *bucket }

// Spot is the first half of Guess. Each half is just small enough to be inlined.
func (s *Store[K, V]) Spot(hash uint64) Spot {
	return Spot{s.tables[ShardOf(hash)].Load().homeOf(codeOf(hash))}
}

// Guess returns nil or an entry. If the hash's key is stored the entry is nearly always that key's, but Find has the
// last word.
func (s *Store[K, V]) Guess(at Spot, hash uint64) *Entry[K, V] {
	if m := matches(at.tags.Load(), codeOf(hash)); m != 0 {
		return (*Entry[K, V])(unsafe.Pointer(at.slots[firstSlot(m)].Load()))
	}
	return nil
}

// ahead is the most keys that FindAll looks up.
const ahead = 64

// Found is the entry of a key, or nil, and the key's hash.
type Found[K comparable, V any] struct {
	Entry *Entry[K, V]
	Hash  uint64
}

// FindAll looks up the first n keys, and stops early at one that cannot be hashed, with its error. It works in two
// short loops, so that the processor waits for the memory of many keys at once, and on the stack, where a write needs
// no barrier.
func (s *Store[K, V]) FindAll(keys []K) (found [ahead]Found[K, V], n int, err error) {
	for ; n < len(keys) && n < ahead; n++ {
		var hash uint64
		if s.hasher.IsWord() {
			hash = s.hasher.Word(keys[n])
		} else if hash, err = s.hasher.Hash(keys[n]); err != nil {
			break
		}
		found[n] = Found[K, V]{s.Guess(s.Spot(hash), hash), hash}
	}
	for i, key := range keys[:n] {
		if e := found[i].Entry; e == nil || e.key != key {
			found[i].Entry = s.Find(found[i].Hash, key)
		}
	}
	return found, n, err
}
