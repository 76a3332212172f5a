package levee

// flightTable holds a shard's flights, chained by hash. It is empty most of the time.
type flightTable[K comparable, V any] struct {
	lone  [1]*flight[K, V]
	heads []*flight[K, V] // replaces lone while there are many flights; its length is a power of two
	count int
}

func (t *flightTable[K, V]) head(hash uint64) **flight[K, V] {
	if t.heads == nil {
		return &t.lone[0]
	}
	return &t.heads[hash>>16&uint64(len(t.heads)-1)]
}

// first returns the chain that has the flights with this hash, among others.
func (t *flightTable[K, V]) first(hash uint64) *flight[K, V] { return *t.head(hash) }

func (t *flightTable[K, V]) add(f *flight[K, V]) {
	if t.count >= 4*max(len(t.heads), 1) {
		old := *t
		*t = flightTable[K, V]{heads: make([]*flight[K, V], 2*old.count)}
		old.each(t.add)
	}
	head := t.head(f.hash)
	f.next, *head = *head, f
	t.count++
}

func (t *flightTable[K, V]) remove(f *flight[K, V]) {
	link := t.head(f.hash)
	for *link != f {
		link = &(*link).next
	}
	*link, f.next = f.next, nil
	if t.count--; t.count == 0 {
		t.heads = nil
	}
}

// each calls fn with every flight, and lets it relink that flight.
func (t *flightTable[K, V]) each(fn func(*flight[K, V])) {
	heads := t.heads
	if heads == nil {
		heads = t.lone[:]
	}
	for _, f := range heads {
		for f != nil {
			next := f.next
			fn(f)
			f = next
		}
	}
}
