// Package keyhash hashes any comparable key to 64 well-mixed bits, under a random seed.
package keyhash

import (
	"encoding/binary"
	"errors"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"unsafe"
)

var (
	errNaN        = errors.New("key is not equal to itself: it holds a NaN")
	errUnhashable = errors.New("key is not hashable: it holds a slice, a map or a function")
)

// Odd multipliers with no pattern in their bits: the fractions of the golden ratio and of the square root of three.
const (
	golden = 0x9e3779b97f4a7c15
	root3  = 0xbb67ae8584caa73b
)

// shortBytes is the longest run that is hashed here; past it maphash's vector code is faster.
const shortBytes = 32

// Hasher hashes keys of one type. Copies hash alike.
type Hasher[K comparable] struct {
	secret [2]uint64
	seed   maphash.Seed
	method method
	spans  []span // for bySpans
}

// New returns a Hasher with a random seed.
func New[K comparable]() Hasher[K] {
	h := Hasher[K]{secret: [2]uint64{rand.Uint64(), rand.Uint64()}, seed: maphash.MakeSeed()}
	h.method, h.spans = chooseMethod(reflect.TypeFor[K]())
	return h
}

// IsWord reports whether keys are integers that Word can hash. Unlike Hash, the pair is small enough to be inlined.
func (h *Hasher[K]) IsWord() bool {
	var key K
	return unsafe.Sizeof(key) <= 8 && h.method == byWord
}

// Word is Hash for when IsWord holds.
func (h *Hasher[K]) Word(key K) uint64 {
	var word uint64
	*(*K)(unsafe.Pointer(&word)) = key
	hi, lo := bits.Mul64(word^h.secret[0], golden)
	hi, lo = bits.Mul64(hi^lo, root3)
	return hi ^ lo
}

// Hash returns the hash of key, or an error if key could never be found again in a table.
func (h *Hasher[K]) Hash(key K) (uint64, error) {
	if h.IsWord() {
		return h.Word(key), nil
	}
	switch h.method {
	case bySpans:
		sum := h.secret[0]
		for _, s := range h.spans {
			sum = absorb(sum, h.secret[1], h.seed, s.bytes(unsafe.Pointer(&key)))
		}
		return fold(sum, root3), nil
	case byCheckedRuntime:
		return h.checked(key)
	default:
		return maphash.Comparable(h.seed, key), nil
	}
}

func (h *Hasher[K]) checked(key K) (hash uint64, err error) {
	defer func() {
		if recover() != nil {
			hash, err = 0, errUnhashable
		}
	}()
	if same := key; same != key {
		return 0, errNaN
	}
	return maphash.Comparable(h.seed, key), nil
}

// absorb mixes b into sum, in the manner of wyhash: both factors of each product hold a secret.
func absorb(sum, secret uint64, seed maphash.Seed, b []byte) uint64 {
	var x, y uint64
	n := len(b)
	switch {
	case n > shortBytes:
		x = maphash.Bytes(seed, b)
	case n > 16:
		sum = fold(binary.LittleEndian.Uint64(b)^secret, binary.LittleEndian.Uint64(b[8:])^sum)
		x, y = binary.LittleEndian.Uint64(b[n-16:]), binary.LittleEndian.Uint64(b[n-8:])
	case n >= 8:
		x, y = binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[n-8:])
	case n >= 4:
		x, y = uint64(binary.LittleEndian.Uint32(b)), uint64(binary.LittleEndian.Uint32(b[n-4:]))
	case n > 0:
		x = uint64(b[0]) | uint64(b[n/2])<<8 | uint64(b[n-1])<<16
	}
	return fold(x^secret, y^sum) + uint64(n)*golden
}

func fold(x, y uint64) uint64 {
	hi, lo := bits.Mul64(x, y)
	return hi ^ lo
}
