// Package store is a bounded, expiring hash table whose readers take no lock.
//
// The table is split into shards, and the eviction policy is one for the whole store. A write therefore has two steps:
// a change under a shard's lock, which returns a Debt, and Settle, which tells the policy and evicts.
//
// Lock order: the policy, then one shard, then the sweeper.
package store

import (
	"math"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/keyhash"
)

const shardBits = 6

// Shards is the number of locks that a store has for its keys.
const Shards = 1 << shardBits

// ShardOf returns the shard of a hash, in [0, Shards).
func ShardOf(hash uint64) int { return codeOf(hash).shard() }

// weightLimit caps MaxWeight, so that sums of weights cannot overflow.
const weightLimit = 1 << 61

// Config holds the bounds of a store. Both, either or neither may be set.
type Config struct {
	MaxEntries int           // zero: no such bound
	MaxWeight  int64         // zero: no such bound
	Grace      time.Duration // an expired entry is kept this long, unless it is Strict
	Clock      *clock.Clock
}

// Store maps keys to entries. Every hash that it is given must come from its hasher.
type Store[K comparable, V any] struct {
	// What a hit reads comes first, away from what writers change.
	hasher keyhash.Hasher[K]
	tables [Shards]atomic.Pointer[table]
	empty  *table // stands for every shard that holds nothing, and is never written
	cfg    Config
	word   word
	shards *[Shards]shard // on their own, where the allocator aligns each with a cache line
	_      [64]byte

	policy  policy
	sweeper sweeper
}

// The compiler inlines a function into generic code that another package instantiates only if every package between
// the two has inlined it too. This instance sees to that for the atomics and the hasher.
var _ Store[int64, int64]

// New returns an empty store.
func New[K comparable, V any](hasher keyhash.Hasher[K], cfg Config) *Store[K, V] {
	cfg.MaxWeight = min(cfg.MaxWeight, weightLimit)
	s := &Store[K, V]{hasher: hasher, empty: newTable(1, false), cfg: cfg, shards: new([Shards]shard)}
	s.word = wordOf(reflect.TypeFor[V]())
	s.policy.residents = s
	s.policy.limit = load{count: math.MaxInt64, weight: weightLimit}
	if cfg.MaxEntries > 0 {
		s.policy.limit.count = int64(cfg.MaxEntries)
	}
	if s.weighted() {
		s.policy.limit.weight = cfg.MaxWeight
	}
	s.sweeper.init(cfg.Clock, weakSweep(s))
	s.Clear()
	return s
}

func (s *Store[K, V]) weighted() bool { return s.cfg.MaxWeight > 0 }

// WeightOf returns the weight of the entry of key, or 0 if there is none. Without MaxWeight each entry weighs 1.
func (s *Store[K, V]) WeightOf(hash uint64, key K) int64 {
	s.Lock(hash)
	defer s.Unlock(hash)
	t := s.tables[ShardOf(hash)].Load()
	if e, at := s.find(codeOf(hash), key); e != nil {
		return t.weight(at)
	}
	return 0
}

// Len returns the number of entries, expired ones included, as of the last Settle.
func (s *Store[K, V]) Len() int { return int(s.policy.shown.count.Load()) }

// Weight returns the sum of the entries' weights as of the last Settle, or 0 without MaxWeight.
func (s *Store[K, V]) Weight() int64 {
	if !s.weighted() {
		return 0
	}
	return s.policy.shown.weight.Load()
}

// Evictions returns how many entries were removed to keep the bounds.
func (s *Store[K, V]) Evictions() uint64 { return s.policy.shown.evictions.Load() }

// Clear removes every entry. Debts from before it become void.
func (s *Store[K, V]) Clear() { s.reset(false) }

// Close is Clear, after which the store has no timer and PutLocked stores nothing.
func (s *Store[K, V]) Close() { s.reset(true) }

func (s *Store[K, V]) reset(closing bool) {
	s.policy.mu.Lock()
	defer s.policy.mu.Unlock()
	s.policy.resetLocked()
	s.sweeper.reset(closing)
	for i := range s.shards {
		sh := &s.shards[i]
		sh.mu.Lock()
		s.tables[i].Store(s.empty)
		sh.count, sh.earliest, sh.epoch = 0, clock.Forever, s.policy.epoch
		sh.closed = sh.closed || closing
		sh.mu.Unlock()
	}
}
