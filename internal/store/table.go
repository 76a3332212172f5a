package store

import (
	"math/bits"
	"slices"
	"sync/atomic"
)

// code is the upper half of a hash, which is all that the store uses. From the top, it holds the shard, the position
// in the shard's table and the tag.
type code uint32

func codeOf(hash uint64) code { return code(hash >> 32) }

func (c code) shard() int { return int(c >> (32 - shardBits)) }

// home returns the first bucket to probe out of n, which need not be a power of two.
func (c code) home(n int) int { return int(uint64(c<<shardBits) * uint64(n) >> 32) }

// tag has its top bit set, which tells it from a free slot.
func (c code) tag() uint64 { return uint64(uint8(c) | 0x80) }

const (
	bucketSlots = 7

	lowBits     = 0x0001010101010101 // the lowest bit of each tag
	highBits    = lowBits << 7
	passedShift = 8 * bucketSlots
	maxPassed   = 0xff // a count that gets here stays until the table is rebuilt
)

// bucket fills one cache line.
type bucket struct {
	// tags has a byte for each slot. Its top byte counts the entries that found this bucket full and went further.
	tags  atomic.Uint64
	slots [bucketSlots]atomic.Pointer[header]
}

// matches returns a bit in each byte of tags that equals the tag of c, and rarely in another occupied one.
func matches(tags uint64, c code) uint64 {
	diff := tags ^ c.tag()*lowBits
	return (diff - lowBits) &^ diff & highBits
}

func firstSlot(matches uint64) int { return bits.TrailingZeros64(matches) >> 3 }

// table is an open-addressed hash table in the manner of Folly's F14. An entry never moves within a table, so readers
// need no lock. Writers hold the shard's.
type table struct {
	buckets []bucket
	weights [][bucketSlots]int64 // nil unless the store is weighted; guarded by the shard's lock
}

// position is a slot of a table.
type position struct{ bucket, slot int }

// newTable returns a table of at least n buckets: as many as the allocator's size class has room for.
func newTable(n int, weighted bool) *table {
	buckets := slices.Grow([]bucket(nil), n)
	t := &table{buckets: buckets[:cap(buckets)]}
	if weighted {
		t.weights = make([][bucketSlots]int64, len(t.buckets))
	}
	return t
}

// homeOf returns the first bucket to probe.
func (t *table) homeOf(c code) *bucket { return &t.buckets[c.home(len(t.buckets))] }

// after returns the bucket that is probed after bucket i.
func after(i, n int) int {
	if i++; i < n {
		return i
	}
	return 0
}

// resolve returns the entry that r refers to, or nil if r is stale.
func (t *table) resolve(r ref) (*header, position) {
	i := r.code.home(len(t.buckets))
	for range t.buckets {
		b := &t.buckets[i]
		tags := b.tags.Load()
		for m := matches(tags, r.code); m != 0; m &= m - 1 {
			if e := b.slots[firstSlot(m)].Load(); e != nil && atomic.LoadUint32(&e.ticket) == r.ticket {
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

// insert adds an entry whose key is not in the table, which must have a free slot.
func (t *table) insert(c code, e *header, weight int64) {
	for i := c.home(len(t.buckets)); ; i = after(i, len(t.buckets)) {
		b := &t.buckets[i]
		tags := b.tags.Load()
		if free := ^tags & highBits; free != 0 {
			t.set(position{i, firstSlot(free)}, e, weight)
			b.tags.Store(tags | c.tag()<<(8*firstSlot(free)))
			return
		}
		if tags>>passedShift != maxPassed {
			b.tags.Store(tags + 1<<passedShift)
		}
	}
}

func (t *table) remove(c code, at position) {
	b := &t.buckets[at.bucket]
	b.tags.Store(b.tags.Load() &^ (0xff << (8 * at.slot)))
	b.slots[at.slot].Store(nil)
	for i := c.home(len(t.buckets)); i != at.bucket; i = after(i, len(t.buckets)) {
		if tags := t.buckets[i].tags.Load(); tags>>passedShift != maxPassed {
			t.buckets[i].tags.Store(tags - 1<<passedShift)
		}
	}
}

func (t *table) set(at position, e *header, weight int64) {
	t.buckets[at.bucket].slots[at.slot].Store(e)
	if t.weights != nil {
		t.weights[at.bucket][at.slot] = weight
	}
}

// weight is 1 for every entry of a store without weights.
func (t *table) weight(at position) int64 {
	if t.weights == nil {
		return 1
	}
	return t.weights[at.bucket][at.slot]
}

// each visits the entries of the buckets in [from, to). visit may remove the entry that it is given.
func (t *table) each(from, to int, visit func(*header, position)) {
	for i := from; i < to; i++ {
		b := &t.buckets[i]
		for used := b.tags.Load() & highBits; used != 0; used &= used - 1 {
			visit(b.slots[firstSlot(used)].Load(), position{i, firstSlot(used)})
		}
	}
}
