package levee

import (
	"cmp"
	"context"
	"math/bits"

	"github.com/bits-and-blooms/bloom/v3"
)

// Bloom returns a gate for keys of any type, which takes about 2 bytes a key and lets a small share of absent keys
// through. The filter sizes itself and grows.
//
// scan must call add with every key that the origin has, from any goroutines, and return nil only if it did: check
// rows.Err. It runs in the background, outside the guard, one at a time, and should stop when ctx ends.
func Bloom[K comparable](scan func(ctx context.Context, add func(K)) error, o GateOptions) Gate[K] {
	return &gateSpec[K]{scan: scan, options: o, sets: bloomMaker{cmp.Or(o.FalsePositiveRate, 0.001)}}
}

// bloomMaker spends half of the rate on the scanned keys, and a quarter on each of the two sets of announced ones.
type bloomMaker struct{ rate float64 }

// minBloomKeys keeps the library from sizing a filter for no keys, which it gets badly wrong.
const minBloomKeys = 256

func (m bloomMaker) fixed(ids [][]uint64, count int) idSet {
	filter := newBloomFilter(count, m.rate/2)
	for _, chunk := range ids {
		for _, id := range chunk {
			filter.add(id)
		}
	}
	return filter
}

func (m bloomMaker) growing(beside int) growingSet {
	return &growingBloom{nextSize: max(beside/32, minBloomKeys), nextRate: m.rate / 8}
}

// bloomFilter holds ids that are already seeded hashes, so it takes its positions from them and skips the library's
// own hashing. That also makes its false positives impossible to guess.
type bloomFilter struct{ *bloom.BloomFilter }

func newBloomFilter(keys int, rate float64) bloomFilter {
	return bloomFilter{bloom.NewWithEstimates(uint(max(keys, minBloomKeys)), rate)}
}

// position returns the i-th of an id's independent positions, by the mixing step of wyrand.
func position(id uint64, i uint) uint64 {
	x := id + uint64(i)*0xa0761d6478bd642f
	hi, lo := bits.Mul64(x, x^0xe7037ed1a0b428db)
	return hi ^ lo
}

func (f bloomFilter) add(id uint64) {
	for i := range f.K() {
		f.BitSet().Set(uint(position(id, i) % uint64(f.Cap())))
	}
}

func (f bloomFilter) has(id uint64) bool {
	for i := range f.K() {
		if !f.TestLocations([]uint64{position(id, i)}) {
			return false
		}
	}
	return true
}

// growingBloom is a scalable Bloom filter (Almeida et al., 2007): each layer is larger than the last and has half its
// rate, so that the rates add up to less than twice the first.
type growingBloom struct {
	layers   []bloomFilter
	room     int // in the last layer
	nextSize int
	nextRate float64
}

func (g *growingBloom) has(id uint64) bool {
	for _, layer := range g.layers {
		if layer.has(id) {
			return true
		}
	}
	return false
}

func (g *growingBloom) add(id uint64) {
	if g.has(id) {
		return
	}
	if g.room == 0 {
		g.layers = append(g.layers, newBloomFilter(g.nextSize, g.nextRate))
		g.room, g.nextSize, g.nextRate = g.nextSize, 4*g.nextSize, g.nextRate/2
	}
	g.room--
	g.layers[len(g.layers)-1].add(id)
}
