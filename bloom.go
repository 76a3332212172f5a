package levee

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
	"sync/atomic"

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
			for i := range filter.probes {
				word, bit := filter.locate(id, i)
				*word |= 1 << bit // nobody else has the filter yet
			}
		}
	}
	return filter
}

func (m bloomMaker) growing(beside int) growingSet {
	g := &growingBloom{nextSize: max(beside/16, minBloomKeys), nextRate: m.rate / 8}
	g.layers.Store(new([]*bloomFilter))
	return g
}

// bloomFilter is sized and allocated by the library, whose own Add and Test would need a lock and would hash again ids
// that are already hashes. Those are seeded, so the false positives cannot be guessed.
type bloomFilter struct {
	words  []uint64
	size   uint64
	probes uint64
}

func newBloomFilter(keys int, rate float64) *bloomFilter {
	f := bloom.NewWithEstimates(uint(max(keys, minBloomKeys)), rate)
	return &bloomFilter{words: f.BitSet().Words(), size: uint64(f.Cap()), probes: uint64(f.K())}
}

// locate returns the i-th of an id's independent bits, by the mixing step of wyrand.
func (f *bloomFilter) locate(id, i uint64) (word *uint64, bit uint64) {
	x := id + i*0xa0761d6478bd642f
	hi, lo := bits.Mul64(x, x^0xe7037ed1a0b428db)
	position, _ := bits.Mul64(hi^lo, f.size)
	return &f.words[position/64], position % 64
}

func (f *bloomFilter) bit(id, i uint64) uint64 {
	word, bit := f.locate(id, i)
	return atomic.LoadUint64(word) >> bit & 1
}

func (f *bloomFilter) has(id uint64) bool {
	i := uint64(0)
	// Each bit is a coin toss, which a processor cannot predict. Four together are nearly always zero.
	for ; i+4 <= f.probes; i += 4 {
		if f.bit(id, i)&f.bit(id, i+1)&f.bit(id, i+2)&f.bit(id, i+3) == 0 {
			return false
		}
	}
	for ; i < f.probes; i++ {
		if f.bit(id, i) == 0 {
			return false
		}
	}
	return true
}

// growingBloom is a scalable Bloom filter (Almeida et al., 2007): each layer is larger than the last and has half its
// rate, so that the rates add up to less than twice the first.
type growingBloom struct {
	layers   atomic.Pointer[[]*bloomFilter]
	room     int // in the last layer
	nextSize int
	nextRate float64
}

func (g *growingBloom) has(id uint64) bool {
	for _, layer := range *g.layers.Load() {
		if layer.has(id) {
			return true
		}
	}
	return false
}

func (g *growingBloom) add(id uint64) {
	layers := *g.layers.Load()
	if g.room == 0 {
		grown := append(slices.Clip(layers), newBloomFilter(g.nextSize, g.nextRate))
		g.layers.Store(&grown)
		layers, g.room, g.nextSize, g.nextRate = grown, g.nextSize, 4*g.nextSize, g.nextRate/2
	}
	g.room--
	last := layers[len(layers)-1]
	for i := range last.probes {
		word, bit := last.locate(id, i)
		atomic.OrUint64(word, 1<<bit)
	}
}
