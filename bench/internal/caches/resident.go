package caches

import (
	"fmt"
	"sync/atomic"
)

// Resident is a cache that holds all of a set of keys, and can tell whether reads since then were all hits.
type Resident[K comparable, V any] struct {
	*Cache[K, V]
	name  string
	loads atomic.Int64
}

// NewResident builds the named cache with room for the keys and stores them. It sets Capacity, Load and Presize.
func NewResident[K comparable, V any](name string, keys []K, config Config[K, V]) (*Resident[K, V], error) {
	r := &Resident[K, V]{name: name}
	config.Capacity, config.Load, config.Presize = Roomy(len(keys)), Counting[K, V](&r.loads), true
	var err error
	if r.Cache, err = New(name, config); err != nil {
		return nil, err
	}
	if err := r.Fill(keys); err != nil {
		r.Close()
		return nil, err
	}
	r.loads.Store(0)
	return r, nil
}

// OnlyHits fails if anything was loaded since the keys were stored.
func (r *Resident[K, V]) OnlyHits() error {
	if loads := r.loads.Load(); loads > 0 {
		return fmt.Errorf("%s missed %d times where it should only hit", r.name, loads)
	}
	return nil
}
