// Package workload makes seeded keys and request streams.
package workload

import (
	"math/rand/v2"
	"strconv"
)

// zipfExponent is close to the 0.99 of YCSB; rand.Zipf needs one above 1.
const zipfExponent = 1.01

// ID returns the i-th integer key. Keys are distinct and show no pattern.
func ID(i int) int64 {
	x := (uint64(i) + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xbf58476d1ce4e5b9
	return int64(x ^ x>>29)
}

// Name returns the i-th string key, of about 20 bytes.
func Name(i int) string { return "product:" + strconv.FormatUint(uint64(ID(i)), 36) }

// Keys returns the first n keys.
func Keys[K any](n int, key func(i int) K) []K {
	keys := make([]K, n)
	for i := range keys {
		keys[i] = key(i)
	}
	return keys
}

// Rand returns a generator that depends on the seed alone.
func Rand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// Shuffled returns the keys in a random order, so that popularity has nothing to do with the order of filling.
func Shuffled[K any](seed uint64, keys []K) []K {
	order := Rand(seed).Perm(len(keys))
	return Keys(len(keys), func(i int) K { return keys[order[i]] })
}

// Zipf returns n requests in which keys[0] is the most popular key, keys[1] the next, and so on.
func Zipf[K any](n int, keys []K) []K {
	zipf := rand.NewZipf(Rand(1), zipfExponent, 1, uint64(len(keys)-1))
	return Keys(n, func(int) K { return keys[zipf.Uint64()] })
}

// Uniform returns n requests in which every key is equally popular.
func Uniform[K any](n int, keys []K) []K {
	random := Rand(2)
	return Keys(n, func(int) K { return keys[random.IntN(len(keys))] })
}

// Cursor walks around a stream for one goroutine.
type Cursor[K any] struct {
	stream []K
	at     int
}

// NewCursor starts the given one of several goroutines at its own place in the stream.
func NewCursor[K any](stream []K, goroutine, goroutines int) *Cursor[K] {
	return &Cursor[K]{stream: stream, at: len(stream) / goroutines * goroutine}
}

// Next returns the next n requests, or the whole stream if it is shorter.
func (c *Cursor[K]) Next(n int) []K {
	n = min(n, len(c.stream))
	if c.at+n > len(c.stream) {
		c.at = 0
	}
	c.at += n
	return c.stream[c.at-n : c.at]
}
